"""The words in a date, in the languages that people's spreadsheets write them in."""

import json
import re
from functools import cache
from pathlib import Path

# A bundle has the words in this file, and so does without Babel's 35 MB.
BUNDLED_WORDS = Path(__file__).resolve().with_name("date_words.json")
# No word is one month in one of these and another month in another.
_LANGUAGES = "en en_GB de de_AT fr es it pt nl sv da nb fi pl cs sk hu ro bg ru uk el tr id"
_FILLERS = ("st", "nd", "rd", "th", "of", "de", "er", "г", "р", "r", "tues", "thur", "thurs")


def as_month(word: str) -> str:
    """'M3' for March or März; nothing for a weekday or a filler; any other word as it is."""
    return date_words().get(word.casefold(), word)


def names_a_month(text: str) -> bool:
    words = re.findall(r"[^\W\d]{3,}", text)
    return any(re.fullmatch(r"M\d+", as_month(word)) for word in words)


@cache
def date_words() -> dict[str, str]:
    if BUNDLED_WORDS.exists():
        return json.loads(BUNDLED_WORDS.read_bytes())
    from babel import Locale

    locales = [Locale.parse(language) for language in _LANGUAGES.split()]
    weekdays = [name for locale in locales for name in locale.days["format"]["wide"].values()]
    weekdays += locales[0].days["format"]["abbreviated"].values()
    months = {
        name.casefold().rstrip("."): f"M{number}"
        for locale in locales
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in locale.months[context][width].items()
    }
    return dict.fromkeys([*_FILLERS, *map(str.casefold, weekdays)], "") | months | {"sept": "M9"}
