"""How people write dates. A text is cut into a day, a clock and a zone, and pandas parses those."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.parsing.times.month_names import as_month

# For a day's numbers and its month's name, as M3, with one space between them.
_IN_ANY_ORDER = [
    *("%Y %m %d", "%Y %m", "%m %Y"),
    *("%d M%m %Y", "M%m %d %Y", "%Y M%m %d", "%d M%m %y", "M%m %d %y", "M%m %Y", "%Y M%m"),
]
_BY_ORDER = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d"],
}
_SEPARATOR = re.compile(r"[-/.,年月日년월일]")
# What cannot as well be a version, a score or a code: 1.2.10 and 3-2-10 are not among these.
_SURELY_A_DAY = re.compile(
    r"\d{4}([-/])\d\d?\1\d\d?|\d{4}\.\d\d\.\d\d\.?|\d{4}\. \d\d?\. \d\d?\.?|\d{4}[-/]\d\d"
    r"|\d\d?([-/.]) ?\d\d?\2 ?\d{4}\.?|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\3\d\d|\d\d/\d{4}"
    r"|.*[^\W\d].*"
)
_HALF = r"[AaPp]\.?[Mm]\b\.?"
# What may stand in brackets after a clock: CET, UTC+01:00, Europe/Paris or Pacific Standard Time.
_ZONE_NAME = (
    r"(?:UTC|MSK|MES?Z|[A-Z]{1,2}T|(?:[CEW]E|A[CEKW]|NZ|SA)[DS]T)? ?(?:[+-][\d:]+)?"
    r"|(?:A[a-z]+|Europe|Indian|Pacific|Etc|US)/[\w/+-]+|(?:[A-Z][\w.]* )+Time"
)
_PIECES = (
    r"^(?P<before>.*?)(?:^|[ T,_:]+| at )(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    rf" ?(?P<half>{_HALF})? ?(?P<zone>Z|UTC|[A-Z]{{1,3}}T\b)? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)?"
    rf"(?P<after> [^(\[]*)?(?: ?[(\[](?:{_ZONE_NAME})[)\]])?$"
)
_REWRITES = {
    r"( \d{4} [\d:]{8} GMT[+-]\d{4}) \(.*\)$": r"\1",  # JavaScript names the zone in any language
    rf"(^| )(\d\d?) ?({_HALF})": r"\1\2:00 \3",
    r"^([12]\d{3})(0[1-9]|1[0-2])(\d\d)T?(\d\d)(\d\d)(\d\d)(Z?)$": r"\1-\2-\3 \4:\5:\6\7",
    r"^([12]\d{3})(0[1-9]|1[0-2])(\d\d)T?(\d\d)(\d\d)$": r"\1-\2-\3 \4:\5",
    r"^([12]\d{3})(\d\d)(\d\d)( |$)": r"\1-\2-\3\4",
    r"^(\d{4})$": r"\1-01",
    r"^([^\d\s/.,-]{3})-(\d\d)$": r"1-\1-\2",  # Jan-24, as a spreadsheet shows a month
    r"(\d[-/.]\d+,? \d\d?)[.h](\d\d)$": r"\1:\2",
    r"(\d[-/.]\d+,? \d\d?)\.(\d\d)\.(\d\d)$": r"\1:\2:\3",
}


class Pieces(NamedTuple):
    """For each text. Without a clock, `day` is the whole text and `seconds` is 0."""

    day: np.ndarray
    has_clock: np.ndarray
    seconds: np.ndarray
    # Seconds east of UTC. NaN without a zone, and infinite for one that has only a name.
    zone: np.ndarray


def cut(texts: list[str]) -> Pieces:
    cells = pa.array(texts, pa.large_string())
    for pattern, replacement in _REWRITES.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    found = pc.extract_regex(cells, _PIECES)
    before, clock, half, zone, offset, after = (part.fill_null("") for part in found.flatten())
    day = pc.binary_join_element_wise(before, after, pa.scalar("", before.type))
    return Pieces(
        pc.if_else(found.is_valid(), day, cells).to_numpy(zero_copy_only=False),
        found.is_valid().to_numpy(zero_copy_only=False),
        _clock_seconds(clock, half),
        _zone_seconds(zone, offset),
    )


def _clock_seconds(clock: pa.Array, half: pa.Array) -> np.ndarray:
    whole = pc.replace_substring_regex(clock, r"^(\d+:\d+)$", r"\1:00")
    whole = pc.if_else(pc.equal(whole, ""), "0:00:00", pc.replace_substring(whole, ",", "."))
    seconds = lengths_in_seconds(whole.to_pylist())
    is_wrong = pc.match_substring_regex(clock, r":[6-9]").to_numpy(zero_copy_only=False)
    is_am, is_pm = (
        pc.starts_with(half, letter, ignore_case=True).to_numpy(zero_copy_only=False)
        for letter in "ap"
    )
    seconds = np.where(is_am | is_pm, seconds % 43200 + 43200 * is_pm, seconds)
    return np.where(is_wrong | (seconds > 86400), np.nan, seconds)


def _zone_seconds(zone: pa.Array, offset: pa.Array) -> np.ndarray:
    zones = pc.binary_join_element_wise(zone, offset, pa.scalar("", zone.type)).dictionary_encode()
    return np.array(list(map(_seconds_east, zones.dictionary.to_pylist())), float)[zones.indices]


def _seconds_east(zone: str) -> float:
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
    return 0 if zone in ("Z", "UTC", "GMT") else np.inf if zone else np.nan


def lengths_in_seconds(texts: list[str | None]) -> np.ndarray:
    return np.array(pd.to_timedelta(texts, errors="coerce").total_seconds(), dtype=np.float64)


def read_days(days: np.ndarray) -> dict[str, np.ndarray]:
    """Seconds since 1970 under each order of day, month and year; NaN where it does not fit."""
    index, distinct = pd.factorize(days)
    plain = np.array([_plain_day(day) for day in distinct], dtype=object)
    fixed = _parsed(plain, _IN_ANY_ORDER, np.full(len(plain), np.nan))
    return {order: _parsed(plain, forms, fixed)[index] for order, forms in _BY_ORDER.items()}


def _plain_day(day: str) -> str:
    if not re.search(r"\d", day):
        return ""  # pandas would take 'now' and 'today' under any format
    words = re.findall(r"\d+|[^\s\d]+", _SEPARATOR.sub(" ", day))
    return " ".join(filter(None, (word if word.isdigit() else as_month(word) for word in words)))


def _parsed(days: np.ndarray, forms: list[str], known: np.ndarray) -> np.ndarray:
    seconds = known.copy()
    for form in forms:
        if not (is_open := np.isnan(seconds) & (days != "")).any():
            break
        dates = pd.to_datetime(days[is_open], format=form, errors="coerce").as_unit("s")
        seconds[is_open] = np.where(dates.isna(), np.nan, dates.to_numpy().astype(np.int64))
    return seconds


def are_surely_days(days: np.ndarray) -> bool:
    distinct = pd.unique(days)
    if not all(map(_SURELY_A_DAY.fullmatch, distinct)):
        return False
    # Versions such as 10.12.13 never have a zero in front.
    return not all(re.fullmatch(r"[1-9]\d([-.][1-9]\d){2}", day) for day in distinct)
