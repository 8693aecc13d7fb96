"""What a whole column settles, for a file that is read in blocks.

A decimal mark, a unit or the order of dates may show only far down. So a first pass keeps one cell
of each form, and the usual readers decide from those, or refuse them, as they would the column.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.markers import with_split_markers
from chainforest.data.columns.parsing.quantities import find_decimal_mark, match_quantities
from chainforest.data.columns.parsing.times.dates import parse_dates
from chainforest.data.columns.parsing.times.reading import match_times
from chainforest.data.columns.parsing.values import distinct_values
from chainforest.data.conventions import key_of
from chainforest.data.formats.cells import plain_numbers
from chainforest.data.options import ReadOptions
from chainforest.data.table import Blocks, Table, is_string

MOST_FORMS = 1000
_ADVICE = re.compile("--decimal|--date-order")
# A plain number that is not 0, one that may have a thousands mark, and one that cannot.
_PLAIN_FORMS = (
    r"[1-9]",
    r"^\W*[1-9]\d{0,2}\.\d{3}\s*$",
    r"\.(\d{0,2}|\d{4,})(\D|$)|^\W*(0\d*|\d{4,})?\.\d",
)

# For each form, the first row that has it, and its cell.
Forms = dict[Hashable, tuple[int, str]]


class Survey:
    """`columns_in` gives a table's column for each feature."""

    def __init__(
        self,
        matcher: Matcher,
        blocks: Blocks,
        reading: ReadOptions,
        columns_in: Callable[[Table], Sequence[int]],
    ) -> None:
        self.reading, trained = reading, matcher.trained
        keys = [key_of(name, index) for index, name in enumerate(matcher.names)]
        unordered = trained.dates.keys() - trained.date_orders.keys()
        dates = [] if reading.date_order else [i for i, k in enumerate(keys) if k in unordered]
        forms: dict[int, Forms] = defaultdict(dict)
        first, self._warnings = None, []
        for table in blocks.read():
            columns = columns_in(table)
            if first is None:
                first, places = replace(table, places=None), columns
                if not first.is_free_text:
                    find_decimal_mark(first, (columns[index] for index in matcher.quantities))
            noted = len(table.warnings)
            split = with_split_markers(reading, table)
            if self.reading is reading or len(table.warnings) > noted:
                self.reading, self._warnings = split, table.warnings[noted:]
            texts = [i for i in (*matcher.quantities, *dates) if _holds_text(table, columns[i])]
            for index in texts:
                find = _date_forms if index in dates else _number_forms
                _note(forms[index], table, columns[index], find)
            if not texts and split is reading:  # a typed file has the same types throughout
                break
        assert first
        self._decimal, self._doubts_points = first.decimal, first.doubts_points
        self._marks: dict[str, str] = {}
        self._orders: dict[str, str | None] = {}
        for index in sorted(index for index, found in forms.items() if found):
            table = _of_forms(first, name := first.names[places[index]], forms[index])
            if index in dates:
                match_times(table, 0, self.reading, keys[index], trained)
                self._orders[name] = table.date_orders[0]
            else:
                match_quantities(table, 0, self.reading, matcher.names[index], keys[index], trained)
                if table.marks:
                    self._marks[name] = table.marks[0]
            # Told the mark or the order, a block no longer doubts it.
            self._warnings += [w for w in table.warnings if _ADVICE.search(w)]

    def settled(self, block: Table) -> Table:
        block.decimal, block.doubts_points = self._decimal, self._doubts_points
        for column, name in enumerate(block.names):
            if name in self._marks:
                block.marks.setdefault(column, self._marks[name])
            if name in self._orders:
                block.date_orders[column] = self._orders[name]
        block.warnings += self._warnings
        return block


def _holds_text(table: Table, column: int) -> bool:
    return column in table.declared or is_string(table.cells(column).type)


def _note(
    forms: Forms,
    table: Table,
    column: int,
    find: Callable[[pa.Array, Forms], Iterator[tuple[Hashable, int]]],
) -> None:
    cells = table.cells(column).combine_chunks()
    if column in table.declared:
        cells = pa.array(table.declared[column], pa.string()).take(cells)
    assert table.places
    for form, row in find(cells := cells.fill_null(""), forms):
        if form not in forms and len(forms) < MOST_FORMS:
            forms[form] = table.places[row], cells[row].as_py()


def _number_forms(cells: pa.Array, known: Forms) -> Iterator[tuple[Hashable, int]]:
    if plain_numbers(cells) is not None:
        for pattern in (pattern for pattern in _PLAIN_FORMS if pattern not in known):
            if (row := pc.index(pc.match_substring_regex(cells, pattern), True).as_py()) >= 0:
                yield pattern, row
        return
    # Of digits, only their number counts, and whether the first is 0.
    shapes = pc.replace_substring_regex(cells, r"[1-9]", "1")
    shapes = pc.replace_substring_regex(shapes, r"\B1", "0").dictionary_encode()
    rows = np.unique(shapes.indices.to_numpy(), return_index=True)[1]
    yield from zip(shapes.dictionary.to_pylist(), rows.tolist(), strict=True)


def _date_forms(cells: pa.Array, _: Forms) -> Iterator[tuple[Hashable, int]]:
    """A form is the orders that a date fits, which of them agree, and its separators."""
    values = distinct_values(Table(source="", columns=[pa.chunked_array([cells])]), 0)
    seconds = np.array(list(parse_dates(values.texts, are_expected=True).by_order.values()))
    signs = [[sign in text for text in values.texts] for sign in "-/."]
    traits = np.vstack([np.isnan(seconds), seconds == np.roll(seconds, 1, axis=0), signs])
    forms = ((1 << np.arange(len(traits))) @ traits)[values.index]
    yield from zip(*(part.tolist() for part in np.unique(forms, return_index=True)), strict=True)


def _of_forms(first: Table, name: str, forms: Forms) -> Table:
    """A table of one column, whose errors name the cells' places in the file."""
    places, cells = zip(*sorted(forms.values()), strict=True)
    return Table(
        source=first.source,
        path=first.path,
        names=[name],
        rows=len(cells),
        columns=[pa.chunked_array([cells], pa.string())],
        places=places,
        line_of=first.line_of,
        is_free_text=first.is_free_text,
        decimal=first.decimal,
        doubts_points=first.doubts_points,
    )
