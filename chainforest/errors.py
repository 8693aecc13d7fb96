"""The error that the command line shows as one message, with exit code 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or lists the first few if none is close."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
