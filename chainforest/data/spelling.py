"""How people write missing values, truth values, names and numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

# Missing in any column. 'none' and '-' are often real categories, so only among numbers.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n", "#na", "#n/a", "#nv", "#null!"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", "-nan"}
# What pandas' readers turn into a gap.
MISSING_IN_PANDAS = frozenset(
    {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>", "#NA"}
    | {"#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)

TRUTH = {
    **dict.fromkeys(["1", "+1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"], 1),
    **dict.fromkeys(["verdadero", "sí", "si"], 1),
    **dict.fromkeys(["0", "-1", "−1", "false", "f", "no", "n", "falsch", "nein", "faux"], 0),
    **dict.fromkeys(["non", "falso"], 0),
}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\x1a\u200b\ufeff]")
_WHOLE_NUMBER = re.compile(r"([-+−]?\d+)\.0+")
_DECIMAL = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()}
_SIGNS = str.maketrans("．，－＋−–’", ".,-+--'")
# The commonest form, which needs no further thought: not three digits after the point.
_PLAIN_FRACTION = re.compile(r"-?\d+\.(\d{1,2}|\d{4,})", re.ASCII)
_DECORATED = re.compile(r"([-+]?)([$€£¥]?) ?([-+]?[\d.,](?:[\d.,' eE+-]*[\d.])?) ?([%$€£¥]?)(-?)")
_BOUND = re.compile(r"(?P<sign>[<>]=?|[≤≥＜＞]) ?(?P<limit>.+)|(?P<floor>.+?) ?\+")
_GRAMMARS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}([{others}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, others in {".": ", '", ",": ". '"}.items()
}


class Number(NamedTuple):
    """What a text is worth under each decimal mark; None where that mark cannot be meant."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""


def tidy(text: str) -> str:
    """The text without stray or no-break spaces, loose accents and full-width letters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_FULL_WIDTH)
    return " ".join(text.split())


def without_zero_fraction(text: str) -> str:
    """'3.0' as '3': a column of codes gains the fraction on its way through a data frame."""
    match = _WHOLE_NUMBER.fullmatch(text)
    return match[1] if match else text


def loosely(text: str) -> str:
    """The key under which two spellings of one name or value are equal."""
    return without_zero_fraction(tidy(text)).casefold()


def name_words(name: str) -> str:
    """'customerId' as 'customer id'."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower().strip()


@lru_cache(maxsize=4096)
def read_number(text: str) -> Number | None:
    """A tidy text as a number, with thousands marks, a currency or a percent sign; else None."""
    if len(text) > 400:
        return None
    if _PLAIN_FRACTION.fullmatch(text):
        return Number(float(text), None)
    text = text.translate(_SIGNS)
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞"):
        infinity = float("-inf" if text[0] == "-" else "inf")
        return Number(infinity, infinity)
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DECORATED.fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return None
    sign, prefix, digits, suffix, trailing_minus = match.groups()
    if bracketed + bool(sign) + bool(trailing_minus) + (digits[0] in "+-") > 1:
        return None
    scale = -1 if bracketed or sign == "-" or trailing_minus else 1
    values: dict[str, float] = {}
    for mark, grammar in _GRAMMARS.items():
        if found := grammar.fullmatch(digits):
            plain = digits.replace(found[1], "") if found[1] else digits
            values[mark] = scale * float(plain.replace(mark, ".")) / (100 if suffix == "%" else 1)
    return Number(values.get("."), values.get(","), prefix + suffix) if values else None


def read_bound(text: str) -> Number | None:
    """A number just beyond the bound, by half of its last digit: 0.5 for '<1', 20.5 for '>20'.

    It depends on no other cell, so that a single new row is read as the training rows were.
    """
    found = _BOUND.fullmatch(text)
    limit = found and read_number(found["limit"] or found["floor"])
    if not found or not limit or any(map(math.isinf, filter(None, limit[:2]))):
        return None
    direction = -1 if (found["sign"] or ">")[0] in "<≤＜" else 1

    def beyond(value: float | None) -> float | None:
        if value is None:
            return None
        last_digit = min(int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent), 0)
        # A smaller step would be lost in a 32-bit float.
        return value + direction * max(10.0**last_digit / 2, abs(value) * 1e-6)

    return Number(beyond(limit.with_point), beyond(limit.with_comma), limit.unit)


def natural_order(names: list[str]) -> list[str]:
    """Numbers by value, then words by letter. Two names' order never depends on a third."""

    def key(name: str) -> tuple[float, str, str]:
        is_number = _DECIMAL.fullmatch(name)
        return float(name) if is_number else float("inf"), name.casefold(), name

    return sorted(names, key=key)


def quoted(text: str) -> str:
    """A value as a message shows it: on one line, and not too long."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:60])
    return f"'{shown}{'…' if len(text) > 60 else ''}'"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
