"""Telling codes, such as '02134' and 'PC 17599', from quantities."""

import re
from itertools import compress

import numpy as np

from chainforest.data.columns.parsing.values import FEW_VALUES, Values, present_values
from chainforest.data.options import ReadOptions
from chainforest.data.table import Table

_CLOCK = re.compile(r"([01]\d|2[0-4])([0-5]\d){1,2}")
# Letters beside digits, or a ZIP+4. 'about 40' and '12 kg' are numbers with a remark.
_CODE = re.compile(
    r"(?!\w?[a-z]+\.? ?[\d.,]+$|[\d.,]+ [^\d]+$)(?=.*\d)(?=.*[^\W\d])[\w./# -]+|\d{5}-\d{4}"
)


def holds_padded_codes(table: Table, column: int, options: ReadOptions) -> bool:
    """Whether the cells are digits whose leading zeros count, as in postcodes."""
    if not table.has_match(column, r"^\s*0\d+\s*$"):
        return False
    values = present_values(table, column, options)
    digits = sorted(set(values.texts) - {""})
    if not all(text.isascii() and text.isdigit() for text in digits):
        return False
    padded = [text for text in digits if text[0] == "0" and len(text) > 1]
    if not padded or min(map(len, digits)) < min(map(len, padded)):
        return False
    if _are_padded_quantities(digits, values.counts[values.is_present].sum()):
        return False
    values.warn(
        f"'{padded[0]}' has a leading zero, so the numbers were read as categories. If they are "
        "quantities, name the column in --numeric."
    )
    return True


def _are_padded_quantities(digits: list[str], rows: int) -> bool:
    """Programs pad hours, ages, bearings and amounts too, to fill a field."""
    if len(digits) <= FEW_VALUES or (width := max(map(len, digits))) > 18:
        return False
    if all(map(_CLOCK.fullmatch, digits)):
        return True
    are_mostly_distinct = 2 * len(digits) > rows
    if width > 3:
        has_room = all(text[0] == "0" and len(text) == width for text in digits)
        return are_mostly_distinct and has_room and len({len(t.lstrip("0")) for t in digits}) > 1
    numbers = np.array(digits, dtype=np.int64)
    steps = np.ptp(numbers) // max(np.gcd.reduce(numbers - numbers[0]), 1)
    return bool(are_mostly_distinct or 2 * len(digits) > steps)


def are_codes(values: Values, is_word: np.ndarray) -> bool:
    """Whether the words among a column's numbers are too many and too alike to be slips."""
    is_code, is_number = is_word.copy(), values.is_present & ~is_word
    is_code[is_word] = [bool(_CODE.fullmatch(text)) for text in compress(values.texts, is_word)]
    if not all(map(str.isdigit, compress(values.texts, is_number))):
        # Beside fractions, 'V57.1' is a diagnosis, and '12.5a' a measurement with a footnote.
        is_code[is_code] = [text[0].isalpha() for text in compress(values.texts, is_code)]
        # An instrument's few error codes come back far more often than its readings.
        if values.counts[is_code].sum() > 4 * is_code.sum() * values.counts[is_number].mean():
            return False
    rows, distinct = values.counts[is_code].sum(), is_code.sum()
    share = rows / values.counts[values.is_present].sum()
    are_many = (distinct >= 3 and share >= 0.1) or (distinct >= 10 and share >= 0.01)
    return bool(are_many and 2 * rows > values.counts[is_word].sum())
