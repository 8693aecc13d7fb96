"""Reading one column as free text, and telling text from categories and identifiers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data import limits
from chainforest.data.columns.parsing.values import distinct_values
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING_NUMBER
from chainforest.data.table import Table, is_string
from chainforest.errors import InputError

_SAMPLE = 1000
_SAMPLE_LETTERS = 300
_FEW_PHRASES = 20
_CODE = r"[\w-]*\d[\w-]*"
# What is left of 'AB 123 CDE' and of 'ff 0a bc'.
_CAPITALS = r"^(?:[A-Z]{0,4}(?:[ ./:#-]+|$))*$"
_LETTERS = r"^(?:[A-Za-z]{0,2}(?:[ ./:#-]+|$))*$"
_SPACED_WORD = r"[^\s\pZ]*\pL[^\s\pZ]*"
# Scripts that put no space between words, and about how many of their characters make a word.
_UNSPACED = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 5,
}


def holds_text(table: Table, column: int) -> bool:
    """Whether the column holds phrases, and too many different ones to be categories."""
    if declared := table.declared.get(column):
        # The source's declaration holds, unless it declares a category for nearly every phrase.
        if len(declared) <= _FEW_PHRASES or 2 * len(declared) <= table.rows:
            return False
        values = distinct_values(table, column)
        cells = pa.array(values.texts, pa.large_string()).take(values.index)
    elif not is_string((cells := table.cells(column)).type):
        return False
    counted = pc.value_counts(pc.utf8_trim_whitespace(cells).drop_null())
    beginnings = pc.utf8_slice_codeunits(counted.field("values"), 0, _SAMPLE_LETTERS)
    is_missing = pc.is_in(pc.utf8_lower(beginnings), pa.array(MISSING_NUMBER, beginnings.type))
    distinct = beginnings.filter(pc.invert(is_missing))
    if len(distinct) < 4:
        return False
    # Without its commonest value, which in an optional field is a default such as 'No comment'.
    counts = counted.field("counts").filter(pc.invert(is_missing)).to_numpy()
    are_mostly_distinct = 2 * len(distinct) > counts.sum() - counts.max() + 1
    if len(distinct) <= _FEW_PHRASES:
        are_enough, least_words = len(distinct) > 0.8 * counts.sum(), 3
    elif are_mostly_distinct:
        are_enough, least_words = True, 2
    else:
        are_enough, least_words = len(distinct) > limits.MAX_ONE_HOT, 3
    sample = distinct[:: max(len(distinct) // _SAMPLE, 1)]
    return bool(are_enough) and _typical_words(sample) >= least_words


def _typical_words(sample: pa.Array) -> float:
    """The median count of words, which leaves out numbers and codes. 0 for identifiers."""
    without_codes = pc.replace_substring_regex(sample, _CODE, "")
    is_plate = pc.and_(
        pc.match_substring_regex(sample, r"\d"), pc.match_substring_regex(without_codes, _CAPITALS)
    )
    if pc.mean(pc.or_(is_plate, pc.match_substring_regex(without_codes, _LETTERS))).as_py() > 0.5:
        return 0
    words = pc.count_substring_regex(without_codes, _SPACED_WORD).to_numpy()
    for script, length in _UNSPACED.items():
        letters = pc.count_substring_regex(without_codes, script).to_numpy()
        words = np.maximum(words, letters / length)
    typical = float(np.median(words))
    is_numbered = typical < 3 and len(pc.unique(without_codes)) == 1  # Order no. 17, Order no. 18
    return 0 if is_numbered else typical


def read_texts(
    table: Table, column: int, options: ReadOptions, known: Sequence[str] = ()
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's position among the texts, -1 for a blank; and the texts, the known ones first."""
    values = distinct_values(table, column, cleaned=str)
    blanks = {"", *(options.missing or ())}
    places = {text: place for place, text in enumerate(known)}
    positions = [
        -1 if text.strip() in blanks else places.setdefault(text, len(places))
        for text in values.texts
    ]
    if len(places) > limits.MAX_TEXTS:
        raise InputError(
            f"{table.source}, {table.title(column)}: there are {len(places):,} different texts, "
            f"past the limit of {limits.MAX_TEXTS:,}. Use a sample."
        )
    return np.array(positions, dtype=np.int64)[values.index], tuple(places)


def refuse_long_cells(table: Table, column: int) -> None:
    if table.matrix is not None or not is_string((cells := table.cells(column)).type):
        return
    most = limits.MAX_CELL_CHARACTERS
    if cells.get_total_buffer_size() <= most:
        return
    lengths = pc.utf8_length(cells).fill_null(0).to_numpy()
    if lengths[row := int((lengths > most).argmax())] > most:
        raise table.error(
            row,
            column,
            f"the cell has {lengths[row]:,} characters, past the limit of {most:,}. Shorten or "
            "split it, or name the column in --drop.",
        )
