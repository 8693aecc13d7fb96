"""Reading one column as numbers, and deciding whether it is numbers at all."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.parsing.amounts import Unit, warn_of_bare_numbers, without_unit
from chainforest.data.columns.parsing.codes import are_codes
from chainforest.data.columns.parsing.values import FEW_VALUES, Values, present_values
from chainforest.data.conventions import Conventions
from chainforest.data.formats.cells import plain_numbers
from chainforest.data.formats.layout import SAMPLE_ROWS, decimal_marks
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import Number, listed, quoted, read_bound, read_number, tidy
from chainforest.data.table import Table, is_string
from chainforest.errors import InputError

_LONGEST = 100
_SAMPLE_COLUMNS = 400

# What each of a column's distinct texts is worth; None for a word or a missing value.
_Numbers = list[Number | None]


def find_decimal_mark(table: Table, columns: Iterable[int]) -> None:
    """Gives a table without a decimal mark the one that its text shows, as in a CSV."""
    # A block has been given its file's.
    if table.decimal or table.doubts_points or table.matrix is not None or table.places:
        return
    table_cells = list(map(table.cells, islice(columns, _SAMPLE_COLUMNS)))
    if not any(is_string(cells.type) for cells in table_cells):
        return
    samples = (cells[:SAMPLE_ROWS].to_pylist() for cells in table_cells)
    marks = decimal_marks([list(map(_as_written, row)) for row in zip(*samples, strict=True)])
    if len(marks) == 1:
        table.decimal, table.doubts_points = *marks, marks == {","}


def _as_written(cell: object) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer()
    return "" if cell is None or is_whole else tidy(str(cell)[:_LONGEST])


def read_quantities(
    table: Table, column: int, options: ReadOptions, unit: Unit | None, *, required: bool
) -> pa.ChunkedArray | None:
    """A training column as numbers, or None if it holds categories and numbers are not required."""
    if column in table.marks and not table.is_free_text:
        options = replace(options, decimal=options.decimal or table.marks[column])
    cells = _quantities(table, column, options, unit, required=required)
    if cells is not None and not options.decimal:
        _warn_of_thousands(table, column, cells)
    return cells


def match_quantities(
    table: Table, column: int, options: ReadOptions, feature: str, key: str, trained: Conventions
) -> pa.ChunkedArray:
    """A column of new rows as numbers, by the decimal mark and the unit of the training file."""
    mark, unit = trained.mark_of(feature), None
    if column in table.marks:
        options = replace(options, decimal=table.marks[column])
    if key in trained.suffixes or key in trained.multipliers:
        unit = Unit(trained.suffixes.get(key, ""), trained.multipliers.get(key))
        warn_of_bare_numbers(present_values(table, column, options), unit)
    is_small = mark == "," and key in trained.under_thousand
    cells = _quantities(
        table, column, options, unit, required=True, trained_mark=mark, is_small=is_small
    )
    assert cells is not None, "numbers were required"
    if not (options.decimal or mark):
        _warn_of_thousands(table, column, cells)
    before, now = trained.units.get(feature, ""), table.units.get(column, "")
    if before and now and before != now:
        raise InputError(
            f"{table.source}, {table.title(column)}: the numbers are in {now}, but in training "
            f"they were in {before}. Write them in {before}."
        )
    if {before, now} == {"", "%"} and pc.any(pc.not_equal(cells, 0)).as_py():
        where = "in training, but not here" if before else "here, but had none in training"
        table.warnings.append(
            f"In {table.title(column)}, the numbers have a percent sign {where}. 12% is read as "
            "0.12, and 12 as 12. If that is wrong, write them as in the training file."
        )
    return cells


def _quantities(
    table: Table,
    column: int,
    options: ReadOptions,
    unit: Unit | None,
    *,
    required: bool,
    trained_mark: str | None = None,
    is_small: bool = False,
) -> pa.ChunkedArray | None:
    """The column as numbers, or None if it holds words and numbers are not `required`."""
    cells = table.cells(column)
    if column not in table.declared:
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            return cells
        if pa.types.is_boolean(cells.type):
            return cells.cast(pa.float32()) if required else None
        doubts_points = table.doubts_points or trained_mark == ","
        points_are_decimal = options.decimal == "." if options.decimal else not doubts_points
        if points_are_decimal and (plain := plain_numbers(cells)) is not None:
            return plain
    values, scales = present_values(table, column, options), np.ones(1)
    if unit:
        values, scales = without_unit(values, unit)
    present = values.is_present
    numbers = [read_number(text) for text in values.texts]
    is_word = present & np.array([number is None for number in numbers])
    if is_word.any():
        numbers = [n or read_bound(text) for n, text in zip(numbers, values.texts, strict=True)]
        is_bound = is_word & [number is not None for number in numbers]
        # Bounds alone, as in '<5' and '>5', are two categories.
        is_scale = (is_bound == is_word).all() and (present & ~is_word).any()
        if not (required or is_scale) and _is_categorical(values, is_word):
            return None
        is_word &= ~is_bound
        if not is_word.any():
            values.tally(
                lambda _count, _rows, names: (
                    f"the bounds {names} were read as numbers just beyond them, so they keep their "
                    "order. To keep only the exact numbers, list the other values in --missing."
                ),
                is_bound,
            )
    if is_word.any():
        remedy = "" if required else ", or name the column in --categorical, --text or --drop"
        raise values.error(
            is_word,
            f"{quoted(values.first(is_word))} is not a number, but the column holds numbers. "
            f"Correct the cell, or list the value in --missing{remedy}.",
        )
    if sign := _only_unit(values, numbers):
        table.units[column] = sign
    mark = _decimal_mark(values, numbers, options)
    if not mark and trained_mark:
        mark = _trained_mark(values, numbers, trained_mark, is_small=is_small)
    if mark := mark or table.decimal:
        table.marks[column] = mark
    else:
        mark = _likely_mark(values, numbers, may_guess=not required)
    chosen = [number and number[mark == ","] for number in numbers]
    return pa.chunked_array([(np.array(chosen, dtype=np.float64) * scales)[values.index]])


def _is_categorical(values: Values, is_word: np.ndarray) -> bool:
    present = values.is_present
    word_share = values.counts[is_word].sum() / values.counts[present].sum()
    if word_share > 0.5:
        # Many different numbers beside a few words, or beside limits such as <0.5, are measured.
        markers = list(compress(values.texts, is_word))
        are_limits = all(marker[0] in "<>≤≥" for marker in markers)
        if (present & ~is_word).sum() > (0 if are_limits else max(len(markers), 2)):
            values.warn(
                f"most cells hold {listed(markers)}, so its numbers were read as categories too. "
                "If they are measurements, list the other values in --missing; if not, name the "
                "column in --categorical."
            )
        return True
    if are_codes(values, is_word):
        values.warn(
            f"numbers are mixed with codes such as {quoted(values.first(is_word))}, so all were "
            "read as categories. If the numbers are quantities, correct the other cells."
        )
        return True
    # A scale such as 2, 3, 4, 5more is a category; one slip among measurements is not.
    if present.sum() > FEW_VALUES or values.counts[is_word].min() < 3 or word_share < 0.1:
        return False
    values.warn(
        f"numbers are mixed with {quoted(values.first(is_word))}, so it was read as categories. "
        "If that value stands for a missing number, list it in --missing."
    )
    return True


def _warn_of_thousands(table: Table, column: int, cells: pa.ChunkedArray) -> None:
    """Warn of 900, 1.201, 902, 1.203: the numbers with a mark lie far below those without."""
    if not table.is_free_text:
        return
    # Nearly every column is cleared by its first rows.
    for part in (cells.slice(0, 256), cells):
        sizes = np.abs(part.to_numpy().astype(np.float64))
        sizes = sizes[~np.isnan(sizes)]
        if ((sizes >= 1000) | ((sizes > 0) & (sizes < 1))).any():
            return
        thousandths = np.round(sizes * 1000)
        if (np.abs(sizes * 1000 - thousandths) > 0.05).any():
            return
    is_whole = thousandths % 1000 == 0
    whole, marked = sizes[is_whole & (sizes > 0)], sizes[~is_whole]
    if not len(marked) or len(np.unique(whole)) < 2:
        return
    has_three_digits = (thousandths[~is_whole] % 10 > 0).mean() >= 0.5
    if has_three_digits and np.median(whole) > 10 * np.median(marked):
        table.warnings.append(
            f"In {table.title(column)}, {marked[0]:.3f} stands among whole numbers such as "
            f"{np.median(whole):.0f}, and its mark was read as a decimal mark. If it separates "
            "thousands, name the decimal mark with --decimal."
        )


def _only_unit(values: Values, numbers: _Numbers) -> str:
    units = [number.unit if number and any(number[:2]) else None for number in numbers]
    first = next((unit for unit in units if unit is not None), None)
    # A bare amount among amounts of one currency is in that currency; 5 among 4% is unclear.
    kinds = set(units) - {None}
    if len(kinds - {""}) > 1 or kinds == {"", "%"}:
        others = [unit not in (None, first) for unit in units]
        raise values.error(
            others,
            f"{quoted(values.first(others))} is in another unit than the numbers above it. "
            "Write the whole column in one unit.",
        )
    return next(filter(None, kinds), "")


def _decimal_mark(values: Values, numbers: _Numbers, options: ReadOptions) -> str | None:
    """The mark that the user names, else the one that the column cannot be read without."""
    needs = {
        ".": np.array([bool(number and number.with_comma is None) for number in numbers]),
        ",": np.array([bool(number and number.with_point is None) for number in numbers]),
    }
    mark = options.decimal
    if not mark and (needs["."].any() or needs[","].any()):
        mark = max(needs, key=lambda candidate: values.counts[needs[candidate]].sum())
    if mark and (against := needs["," if mark == "." else "."]).any():
        raise values.error(
            against,
            f"{quoted(values.first(against))} is not a number with the decimal mark '{mark}'. "
            "Use one mark in the whole column, and name it with --decimal.",
        )
    return mark


def _trained_mark(values: Values, numbers: _Numbers, trained: str, *, is_small: bool) -> str:
    """The training column's mark, unless the other columns of this table show the other one.

    If the training column `is_small`, below 1000, a point hardly separates thousands.
    """
    table = values.table
    unclear = [bool(number and number.with_point != number.with_comma) for number in numbers]
    if not any(unclear):
        return table.decimal or trained
    example = values.first(unclear)
    is_point_likely = is_small and "." in example and not table.doubts_points
    mark = table.decimal or ("." if is_point_likely else trained)
    # A program that sends text seldom writes thousands marks.
    is_surprising = (
        mark == "," and "." in example and (is_small or not (table.path or table.decimal))
    )
    if mark != trained or (table.doubts_points and mark == ".") or is_surprising:
        values.warn(
            f"{quoted(example)} was read with the decimal mark '{mark}', but the rows may not be "
            f"written like the training file, which has '{trained}'. Name the mark with --decimal."
        )
    return mark


def _likely_mark(values: Values, numbers: _Numbers, *, may_guess: bool) -> str:
    """The mark for a column of numbers such as 1.234, which fit either."""
    unclear = [
        bool(number and number.with_point != number.with_comma)
        and (values.table.doubts_points or "," in text)
        for number, text in zip(numbers, values.texts, strict=True)
    ]
    if not any(unclear):
        return "."
    example = values.first(unclear)
    mark = "," if "," in example else "."
    # When every number has the mark, a wrong guess only scales the column by 1000.
    is_uniform = all(mark in text for n, text in zip(numbers, values.texts, strict=True) if n)
    if may_guess and values.table.doubts_points and is_uniform:
        values.table.marks[values.column] = mark
        values.warn(
            f"the mark in {quoted(example)} was read as a decimal mark. If it separates "
            "thousands, name the decimal mark with --decimal."
        )
        return mark
    raise values.error(
        unclear,
        f"the mark in {quoted(example)} may be a decimal or a thousands mark. "
        "Name the decimal mark: --decimal point or --decimal comma.",
    )
