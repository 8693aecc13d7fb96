"""The clock on which a column of dates is read."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from chainforest.data.columns.parsing.times.dates import calendar_parts
from chainforest.data.columns.parsing.values import Values
from chainforest.errors import InputError

_OFFSET = re.compile(r"[+-]\d\d:\d\d")


def training_zone(values: Values, seconds: np.ndarray, offsets: np.ndarray) -> str | None:
    """A typed column's zone. Text shows one by naming UTC, or by one offset all year round."""
    if zone := values.table.zones.get(values.column):
        return zone
    is_named = ~np.isnan(offsets + seconds)
    distinct = np.unique(offsets[is_named])
    if len(distinct) != 1 or np.isinf(offset := distinct[0]):
        return None
    months = calendar_parts(seconds[is_named], ["month"])
    has_summer = np.isin(months, (6, 7, 8)).any()
    if not offset:
        return "UTC" if has_summer or re.search("Z|UTC", values.first(is_named)) else None
    if not (has_summer and np.isin(months, (12, 1, 2)).any()):
        return None
    hours, minutes = divmod(int(abs(offset)) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def in_training_zone(
    values: Values, seconds: np.ndarray, offsets: np.ndarray, zone: str | None, in_utc: bool | None
) -> np.ndarray:
    """`seconds` are as written. A date without an offset is on the training clock already."""
    is_named = ~np.isnan(offsets + seconds)
    has_offset = is_named & np.isfinite(offsets)
    is_utc = zone == "UTC" or (zone is None and in_utc)
    if is_utc and (is_named & ~has_offset).any():
        _warn_of_clocks(values, "local time", "UTC")
    if zone is None and in_utc is False and is_named.any() and not offsets[is_named].any():
        _warn_of_clocks(values, "UTC", "local time")
    if zone is None and in_utc:
        months = calendar_parts(seconds[offsets == 3600], ["month"])
        if ((months > 3) & (months < 11)).any():
            values.warn(
                "dates at +01:00 were converted to +00:00, the training dates' offset. If that "
                "was winter time, as in London, train on a column that has the zone or no offset."
            )
    if not has_offset.any() or not (zone or in_utc):
        return seconds
    instants = (seconds - offsets)[has_offset]
    whole = pd.DatetimeIndex(np.floor(instants).astype("datetime64[s]"), tz=UTC)
    local = whole.tz_convert(_rules_of(zone or "UTC")).tz_localize(None)
    seconds = seconds.copy()
    seconds[has_offset] = local.to_numpy().astype(np.int64) + instants % 1
    return seconds


def _rules_of(zone: str) -> tzinfo | None:
    try:
        return datetime.strptime(zone, "%z").tzinfo if _OFFSET.fullmatch(zone) else ZoneInfo(zone)
    except (ValueError, KeyError, OSError):
        raise InputError(
            f"The training dates are in the time zone {zone!r}, which this machine does not know. "
            "Install the package tzdata."
        ) from None


def _warn_of_clocks(values: Values, here: str, before: str) -> None:
    values.warn(
        f"the dates are in {here}, but in training they were in {before}. They were read as "
        "they are written. If the clocks differ, convert them to the training zone."
    )
