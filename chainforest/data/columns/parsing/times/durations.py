"""How people write lengths of time, and times of day, which are lengths since midnight."""

import re
from typing import NamedTuple

import numpy as np

from chainforest.data.columns.parsing.times.date_spellings import cut, lengths_in_seconds
from chainforest.data.columns.parsing.values import Values
from chainforest.data.conventions import MINUTES_FIRST
from chainforest.data.spelling import quoted

_AMOUNT = r"\d+(?:\.\d+)? ?"
_LONG_UNIT = r"(?:week|day|hour|hr|minute|min|second|sec|millisecond|microsecond)s?|ms"
_CLOCK = r"\d+:[0-5]\d(?::[0-5]\d)?(?:\.\d+)?"
_LENGTH = re.compile(
    rf"-?(?:{_AMOUNT}(?:{_LONG_UNIT}|[dhms]),? ?)*+(?:\+?{_CLOCK})?"
    r"|-?P(?:\d+W)?(?:\d+D)?(?:T(?:\d+(?:\.\d+)?[HMS]){1,3})?",
    re.IGNORECASE | re.ASCII,
)
# 5m may be metres, and 2S a code.
_DOUBTFUL = re.compile(rf"-?{_AMOUNT}[dhms]|P\d+[WD]", re.IGNORECASE)
_TWO_FIELDS = re.compile(r"(-?)(\d+):(\d\d)(\.\d+)?")
_THREE_FIELDS = re.compile(r"-?\d+:\d\d:(\d\d(?:\.\d+)?)")


class Durations(NamedTuple):
    seconds: np.ndarray
    order: str | None
    are_sure: bool


def parse_durations(texts: list[str], order: str | None) -> Durations:
    """Each text in seconds; NaN if it is neither a length of time nor a time of day."""
    fits = [any(map(str.isdigit, text)) and bool(_LENGTH.fullmatch(text)) for text in texts]
    lengths = [text for text, is_length in zip(texts, fits, strict=True) if is_length]
    order = order or _likely_order(lengths)
    seconds, has_clock = np.full(len(texts), np.nan), False
    if len(lengths) < sum(map(bool, texts)):
        pieces = cut(texts)
        seconds = np.where(pieces.has_clock & (pieces.day == ""), pieces.seconds, np.nan)
        has_clock = bool(pieces.has_clock.any())
    seconds[fits] = lengths_in_seconds([_for_pandas(text, order) for text in lengths])
    seconds[[text == "0" for text in texts]] = 0  # in any unit
    are_sure = has_clock or not all(map(_DOUBTFUL.fullmatch, lengths))
    return Durations(seconds, order, bool(are_sure))


def _likely_order(lengths: list[str]) -> str | None:
    """Among 1:02:03 and 59:30, the shorter have left out the hours."""
    short = [found for text in lengths if (found := _TWO_FIELDS.fullmatch(text))]
    if any(found[4] for found in short):
        return MINUTES_FIRST
    is_mixed = any(text.count(":") == 2 for text in lengths)
    return MINUTES_FIRST if is_mixed and any(int(found[2]) > 24 for found in short) else None


def form_of(texts: list[str]) -> str | None:
    if not any(map(_TWO_FIELDS.fullmatch, texts)):
        return None if any(text.count(":") == 1 for text in texts) else "h:m:s"
    return None if any(map(_THREE_FIELDS.fullmatch, texts)) else "h:m"


def warn_of_minutes(values: Values, trained_form: str | None) -> None:
    """Where 4:30 is read as hours, here or in training, though there is a sign of minutes."""
    short = [_TWO_FIELDS.fullmatch(text) for text in values.texts]
    long = [_THREE_FIELDS.fullmatch(text) for text in values.texts]
    if trained_form == "h:m":
        if any(has_seconds := [bool(found and float(found[1])) for found in long]):
            values.warn(
                f"{quoted(values.first(has_seconds))} has seconds, but the training cells had two "
                "numbers, which were read as hours and minutes. If those were minutes and seconds, "
                "write them with the hours, as 0:04:30, and train again."
            )
        return
    doubted = [bool(found and not found[4]) for found in short]
    if trained_form:
        sign = "no training cell was written so"
    elif any(long):
        sign = "other cells have seconds"
    else:
        sign, doubted = "it is no time of day", [bool(f and int(f[2]) > 24) for f in short]
    if any(doubted):
        values.warn(
            f"{quoted(values.first(doubted))} was read as hours and minutes, though {sign}. If it "
            "is minutes and seconds, write it with the hours, as 0:04:30."
        )


def _for_pandas(text: str, order: str | None) -> str:
    if found := _TWO_FIELDS.fullmatch(text):
        sign, first, second, fraction = found.groups("")
        if order == MINUTES_FIRST or fraction:
            return f"{sign}{first}min {second}{fraction}s"
        return f"{text}:00"
    if text.lstrip("-")[0] in "Pp":
        # pandas' own reader of ISO durations stops at two digits.
        text = re.sub("[PT]", "", text.upper())
    text = re.sub(r"(hr|min|sec)s", r"\1", text.lower())
    return re.sub(r"w(eeks?)?", "W", re.sub(r"d\b|d(?=\d)", "D", text))
