"""Finding the cells of a test file, or of rows to predict, among a feature's categories."""

from dataclasses import replace
from itertools import compress

import numpy as np

from chainforest.data.columns.encoding.rare_categories import is_placeholder
from chainforest.data.columns.parsing.markers import missing_keys
from chainforest.data.columns.parsing.matrix import Columns, as_codes
from chainforest.data.columns.parsing.values import KnownWords, Values, chosen_words, words
from chainforest.data.conventions import Conventions
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import (
    MISSING,
    MISSING_IN_PANDAS,
    TRUTH,
    listed,
    loosely,
    quoted,
    read_number,
)
from chainforest.data.table import Table


def match_categories(
    cells: Columns,
    index: int,
    known: KnownWords,
    key: str,
    trained: Conventions,
    *,
    extend: bool,
    warns: bool,
) -> tuple[str, ...]:
    """Puts the column's codes into `cells`, and returns the categories that were added."""
    table, column, options = cells.table, cells.columns[index], cells.options
    categories, gap_word = tuple(known.words), trained.gaps.get(key)
    if not extend and categories and not known.named:  # an ID, which the model ignores
        cells.put(index, np.full(table.rows, np.nan, np.float32))
        return ()
    cells.unmarked.add(index)
    if table.is_array and not _are_numbers(known):
        require_codes(table, column, categories)
        return ()
    if table.declared.get(column) == categories and not (options.missing or gap_word):
        return ()
    values = _as_in_training(words(table, column, options, known), known, gap_word, options)
    are_numbers = values.are_numbers
    positions = known.positions(values.texts, are_numbers=are_numbers)
    if are_numbers and any(twins := list(map(known.has_twin, values.texts))):
        values.warn(
            f"the number {values.first(twins)} fits several categories, which differ only in "
            "their zeros. Give the column as text."
        )
    unseen: tuple[str, ...] = ()
    if (is_unseen := (positions < 0) & values.is_present).any():
        if table.is_array and len(known.named) == len(categories):
            # An unseen value may as well mean that the whole column holds positions.
            raise values.error(
                is_unseen,
                f"{quoted(values.first(is_unseen))} is not one of the categories "
                f"{listed(categories)}. Give the values themselves, or pass a data frame.",
            )
        if extend:
            unseen = chosen_words(values, is_unseen, options)
            added = KnownWords(unseen, options).positions(list(compress(values.texts, is_unseen)))
            positions[is_unseen] = len(categories) + added
        elif warns:
            _warn_of_unseen(values, is_unseen, known, is_blank=key in trained.blanks)
    cells.put(index, as_codes(positions)[values.index])
    return unseen


def _as_in_training(
    values: Values, known: KnownWords, gap_word: str | None, options: ReadOptions
) -> Values:
    """With the training rows' word for a gap, and for true and false."""
    texts = values.texts
    if not values.is_free_text:
        texts = ["" if text.casefold() in MISSING and text not in known else text for text in texts]
    if not all(texts):
        given = missing_keys(options)
        lost = [w for w in MISSING_IN_PANDAS if w in known and loosely(w) not in given]
        if gap_word and loosely(gap_word) not in given and known.positions([gap_word])[0] >= 0:
            texts = [text or gap_word for text in texts]
        elif lost and not values.table.path and not set(lost) & set(texts):
            values.warn(
                f"gaps were read as missing values, but {listed(sorted(lost))} is a category, and "
                "pandas reads that as a gap. If it did so here, use keep_default_na=False."
            )
    if len(known.words) == 2 and not known.words[1] and TRUTH.get(loosely(known.words[0])) == 1:
        # Where training has 'yes' or a blank, True is 'yes' and False is the blank.
        spelled = {1: known.words[0], 0: ""}
        texts = [spelled.get(TRUTH.get(loosely(text), -1), text) for text in texts]
    return values if texts == values.texts else replace(values, texts=texts)


def _warn_of_unseen(
    values: Values, is_unseen: np.ndarray, known: KnownWords, *, is_blank: bool
) -> None:
    few = "no" if len(known.named) == len(known.words) else "at most one"
    taken = "a blank, the column's other value" if is_blank else "a missing value"
    values.tally(
        lambda count, rows, names: (
            f"{count:,} of {rows:,} rows hold a category that {few} training row has: {names}. "
            f"It is read as {taken}."
        ),
        is_unseen,
    )


def _are_numbers(known: KnownWords) -> bool:
    """Whether an array's numbers would be taken for the categories, and not for positions."""
    named = {p: word for p, word in enumerate(known.words) if word and not is_placeholder(word)}
    are_positions = all(word == str(place) for place, word in named.items())
    numbers = sum(read_number(word) is not None for word in named.values())
    return not are_positions and 2 * numbers > len(named)


def require_codes(table: Table, column: int, categories: tuple[str, ...]) -> None:
    cells = table.cells(column).to_numpy()
    wrong = ~np.isnan(cells) & ~np.isin(cells, np.arange(len(categories)))
    if wrong.any():
        raise table.error(
            wrong.argmax(),
            column,
            f"{cells[wrong][0]:g} is not the position, from 0, of one of the categories "
            f"{listed(categories)}. To give categories by name, pass a data frame.",
        )
