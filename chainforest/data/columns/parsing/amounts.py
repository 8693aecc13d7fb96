"""Numbers with a unit or a multiplier, such as '56 kg', '17% off' and '$17.5 B'."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from chainforest.data.columns.parsing.times.month_names import names_a_month
from chainforest.data.columns.parsing.values import (
    FEW_VALUES,
    MixedColumnError,
    Values,
    present_values,
)
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import Number, quoted, read_bound, read_number
from chainforest.data.table import Table

# Other letters before a number make a code. `read_number` knows $, €, £ and ¥ themselves.
_CURRENCY = (
    r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|Rs\.?|Rp|kr\.?"
    r"|[A-Z]{1,2}\$|[₹₩₽₺₪₫₱₦฿]"
)
_HINT = rf"^\s*(?:(?:{_CURRENCY})|[^0-9A-Za-z]{{0,8}}\d[\d.,'’\s\xa0\x{{202f}}]*\D{{1,24}}[23]?$)"
_AMOUNT = re.compile(
    rf"(?:(?P<currency>{_CURRENCY}) ?)?(?P<number>[^\w]{{0,5}}\d(?:[\d.,'’ ]*\d)?(?: ?[%+$€£¥])?)"
    r" ?(?P<words>(?:[^\W\d]|[°/])[^\d ,;|]*[23]?(?: [^\d ,;|]+){0,2})?"
)
_MULTIPLIERS = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "mn", "mln", "mio", "million"], 1e6),
    **dict.fromkeys(["bn", "billion"], 1e9),
    **dict.fromkeys(["tn", "trillion"], 1e12),
}
# Without a currency, these are metres, bytes and tonnes.
_OF_MONEY = {"m": 1e6, "MM": 1e6, "b": 1e9, "B": 1e9, "T": 1e12}
_BESIDE_BILLIONS = re.compile(r"[$€£¥]|\d ?[kKM]$")
# '4th grade' is a rank, and '12 Main St' an address.
_NO_AMOUNT = re.compile(
    r"^\d+(st|nd|rd|th)\b|[a-z] (St|Street|Ave|Avenue|Rd|Road|Blvd|Dr|Drive|Ln|Lane|Way)\.?$"
)
# 12a is a flat, and 2XL a size. Letters this few and close must be a known unit.
_LIKE_A_CODE = re.compile(r"\d+[A-Za-z_ºª]{1,2}")
_SHORT_UNIT = re.compile(
    r"[dghlmsyJLVW]|(?i:[kmu]g|[cknmu]m|[cdm]l|[dgklmt]b|[km][avw]|[mnp]s|[fkp]t|[hy]r|[aw]h"
    r"|[ho]z|[hm]p|cc|ha|in|kj|mi|mo|pa|px|wk|yd)"
)


class Unit(NamedTuple):
    """What stands beside a column's numbers."""

    name: str
    # The commonest one, '' if most cells have none, and None if no cell has one.
    multiplier: str | None


class _Amount(NamedTuple):
    number: str
    multiplier: str = ""
    unit: str = ""


def find_unit(table: Table, column: int, options: ReadOptions, *, required: bool) -> Unit | None:
    """The one unit of a training column, or None if it holds anything but such amounts."""
    if not (table.has_match(column, _HINT) or (required and column in table.declared)):
        return None
    values = present_values(table, column, options)
    is_money = any(map(_BESIDE_BILLIONS.search, values.texts))
    amounts = [_split(text, is_money=is_money) for text in values.texts]
    is_marked = np.array([bool(a and (a.unit or a.multiplier)) for a in amounts])
    if not is_marked.any():
        return None
    units: Counter[str] = Counter()
    multipliers: Counter[str] = Counter()
    for amount, count in zip(amounts, values.counts.tolist(), strict=True):
        if amount:
            multipliers[amount.multiplier] += count
            units[amount.unit] += count if amount.unit or amount.multiplier else 0
    name, multiplier = units.most_common(1)[0][0], multipliers.most_common(1)[0][0]
    unit = Unit(name, multiplier if any(multipliers) else None)
    if required or (
        _is_column_unit(values, is_marked, unit) and _is_only_unit(values, amounts, unit)
    ):
        return unit
    return None


def _is_column_unit(values: Values, is_marked: np.ndarray, unit: Unit) -> bool:
    """Whether what stands beside the marked numbers holds for the whole column."""
    is_counted = [text not in ("", "0") for text in values.texts]
    share = values.counts[is_marked].sum() / values.counts[is_counted].sum()
    # Among bare ages, '3 months' is the exception. Small numbers need no multiplier, though.
    if is_marked.sum() < (2 if share > 0.5 else 3) or (unit.name and share < 0.75):
        return False
    if not all(map(_LIKE_A_CODE.fullmatch, compress(values.texts, is_marked))):
        return True
    # A few values such as 401k and 403b are names.
    return bool(_SHORT_UNIT.fullmatch(unit.name) if unit.name else is_marked.sum() > FEW_VALUES)


def _is_only_unit(values: Values, amounts: list[_Amount | None], unit: Unit) -> bool:
    signs = {n.unit for a in amounts if a and (n := _number(a.number)) and any(n[:2])}
    if len(signs - {""}) > 1 or signs == {"", "%"} or names_a_month(unit.name):
        return False
    if unit.name in ("d", "h", "m", "s") and len(amounts) <= FEW_VALUES:
        return False  # a few steps such as 5m and 15m, which --dates reads as durations
    is_word = values.is_present & [not amount for amount in amounts]
    is_other = np.array([bool(a and a.unit and _key(a.unit) != _key(unit.name)) for a in amounts])
    if not (is_word | is_other).any():
        return True
    # 'Studio' beside '2 bedrooms' makes a scale. A stray word among measurements is an error.
    rows = values.counts[values.is_present].sum()
    if len(amounts) <= FEW_VALUES or values.counts[is_word | is_other].sum() > rows / 20:
        return False
    if is_other.any():
        values.warn(
            f"{quoted(values.first(is_other))} is in another unit than the other numbers, so they "
            "were all read as categories. Write the whole column in one unit."
        )
        raise MixedColumnError
    return True


def without_unit(values: Values, unit: Unit) -> tuple[Values, np.ndarray]:
    """The bare numbers, and what to multiply each by. A number without the unit is in it too."""
    is_scaled = unit.multiplier is not None
    amounts = [_split(text, is_money=is_scaled) or _Amount(text) for text in values.texts]
    if any(others := [bool(a.unit) and _key(a.unit) != _key(unit.name) for a in amounts]):
        raise values.error(
            others,
            f"{quoted(values.first(others))} is in another unit than the column"
            f"{unit.name and f', which is in {quoted(unit.name)}'}. Convert it.",
        )
    scales = np.array([_scale(amount.multiplier, is_money=True) or 1 for amount in amounts])
    return replace(values, texts=[amount.number for amount in amounts]), scales


def warn_of_bare_numbers(values: Values, unit: Unit) -> None:
    """After '$17.5 B' in training, 17.5 may as well mean billions."""
    numbers = map(read_number, values.texts)
    is_bare = [bool(n and 0 < abs(n.with_point or n.with_comma or 0) < 1000) for n in numbers]
    if unit.multiplier and any(is_bare):
        text = values.first(is_bare)
        values.warn(
            f"{quoted(text)} was read as it stands, but most training cells had a multiplier. If "
            f"it means {quoted(f'{text} {unit.multiplier}')}, write it so."
        )


def _split(text: str, *, is_money: bool) -> _Amount | None:
    if _number(text):
        return _Amount(text)
    found = _AMOUNT.fullmatch(text) if len(text) < 60 and not _NO_AMOUNT.search(text) else None
    if not found or not _number(number := found["number"]) or re.match(r"0\d", number):
        return None
    currency, words = found["currency"] or "", (found["words"] or "").split()
    multiplier = ""
    if words and _scale(words[0], is_money=is_money or bool(currency)):
        multiplier = words.pop(0)
    return _Amount(number, multiplier, " ".join(filter(None, [currency, *words])))


def _number(text: str) -> Number | None:
    return read_number(text) or read_bound(text)


def _scale(word: str, *, is_money: bool) -> float | None:
    word = word.lower().rstrip(".") if len(word) > 1 and word != "MM" else word
    return _MULTIPLIERS.get(word) or (_OF_MONEY.get(word) if is_money else None)


def _key(unit: str) -> str:
    """The same for 'Kg' and 'kg.', and for 'year' and 'years'."""
    return re.sub(r"(?<=\w\w)s\b|[. ]", "", unit.casefold())
