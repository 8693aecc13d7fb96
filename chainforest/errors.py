"""The error that the command line shows as one message, with exit code 2."""

import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches

LONGEST_ERROR = 2000


class InputError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or lists the first few if none is close."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."


def describe(error: BaseException) -> str:
    """In one line, as the results hold it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    )
    return f"{type(error).__name__}: {str(error).strip()[:LONGEST_ERROR]}{place}"
