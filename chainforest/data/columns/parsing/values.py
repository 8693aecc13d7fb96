"""Reading one column as words: its distinct values, and which of them each row holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.encoding.rare_categories import is_placeholder
from chainforest.data.columns.parsing.markers import missing_keys, replaces_usual_spellings
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import (
    MISSING,
    MISSING_NUMBER,
    TRUTH,
    listed,
    loosely,
    natural_order,
    tidy,
    without_zero_fraction,
)
from chainforest.data.table import Table, is_string
from chainforest.data.tallies import Tally, Wording
from chainforest.errors import InputError

# True or false for each distinct text.
Chosen = Sequence[bool] | np.ndarray
# Up to this many different values may be the steps of a scale, and not measurements.
FEW_VALUES = 12

_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ONLY_ROW = np.zeros(1, dtype=np.int32)


class MixedColumnError(Exception):
    """Most cells are dates, durations or amounts, but not all. The table has the warning."""


@dataclass(frozen=True)
class Values:
    """Row r of a column holds `texts[index[r]]`, so work is done once for each distinct text."""

    table: Table
    column: int
    texts: list[str]
    index: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.index, minlength=len(self.texts))

    @cached_property
    def is_present(self) -> np.ndarray:
        return np.array([bool(text) for text in self.texts], dtype=bool)

    @property
    def is_free_text(self) -> bool:
        return self.table.is_free_text and self.column not in self.table.declared

    @property
    def are_numbers(self) -> bool:
        """Whether the source holds true numbers, which have no spelling."""
        kind, table = self.table.cells(self.column).type, self.table
        if self.column in table.declared:
            return table.line_of is None and self.column not in table.textual
        return not (is_string(kind) or pa.types.is_boolean(kind)) or self.column in table.marks

    def first(self, chosen: Chosen) -> str:
        """The text of the first row that holds a chosen one."""
        return self.texts[self.index[self._first_row(chosen)]]

    def error(self, chosen: Chosen, problem: str) -> InputError:
        return self.table.error(self._first_row(chosen), self.column, problem)

    def warn(self, doubt: str) -> None:
        self.table.warnings.append(f"In {self.table.title(self.column)}, {doubt}")

    def tally(self, say: Wording, chosen: Chosen = (), names: Iterable[str] = ()) -> None:
        """A warning that counts the chosen rows and lists their texts, or lists the `names`."""
        start, count = f"In {self.table.title(self.column)}, ", 0
        if len(chosen):
            names, count = compress(self.texts, chosen), int(self.counts[chosen].sum())
        tally = Tally.of(lambda *found: start + say(*found), count, len(self.index), names)
        self.table.warnings.append(tally)

    def _first_row(self, chosen: Chosen) -> int:
        return int(np.asarray(chosen)[self.index].argmax())


def distinct_values(table: Table, column: int, cleaned: Callable[[str], str] = tidy) -> Values:
    """The column's values as `cleaned` text. A cell without a value is the empty text."""
    cells = table.cells(column)
    if len(cells) == 1 and is_string(cells.type):  # Arrow's kernels would triple a request's time
        return Values(table, column, [cleaned(cells[0].as_py() or "")], _ONLY_ROW)
    if pa.types.is_string(cells.type):
        cells = cells.cast(pa.large_string())
    encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    distinct = encoded.dictionary
    if (declared := table.declared.get(column)) is not None:
        texts = ["" if code is None else declared[int(code)] for code in distinct.to_pylist()]
    elif pa.types.is_floating(distinct.type):
        texts = [_number_text(value) for value in distinct.to_numpy(zero_copy_only=False)]
    else:
        texts = [cleaned(text or "") for text in distinct.cast(pa.large_string()).to_pylist()]
    return Values(table, column, texts, encoded.indices.to_numpy())


def words(table: Table, column: int, options: ReadOptions, known: Container[str] = ()) -> Values:
    """The column as classes, categories or groups. A missing value is the empty text.

    A word that is `known` from training, as the region 'NA', is missing only if --missing says so.
    """
    values = distinct_values(table, column)
    texts = values.texts
    if given := missing_keys(options):
        texts = ["" if without_zero_fraction(t).casefold() in given else t for t in texts]
    if column not in table.declared and pa.types.is_float64(table.cells(column).type):
        _refuse_rounded(values, texts)
    if values.is_free_text:
        usual = () if replaces_usual_spellings(options) else MISSING
        texts = ["" if t.casefold() in usual and t not in known else t for t in texts]
        texts = [without_zero_fraction(text) for text in texts]
    return values if texts is values.texts else replace(values, texts=texts)


def _refuse_rounded(values: Values, texts: list[str]) -> None:
    if any(are_rounded := [bool(text) and 2**53 < abs(float(text)) < np.inf for text in texts]):
        raise values.error(
            are_rounded,
            "long whole numbers were rounded to floats, as pandas does beside gaps, so different "
            "ones may have become equal. Read the column as text or as Int64.",
        )


def present_values(
    table: Table, column: int, options: ReadOptions, usual: frozenset[str] = MISSING_NUMBER
) -> Values:
    """The column with the empty text for the `usual` spellings of missing, and the given ones."""
    values, missing = distinct_values(table, column), usual | missing_keys(options)
    return replace(values, texts=["" if t.casefold() in missing else t for t in values.texts])


def vocabulary(
    values: Values, options: ReadOptions, counts: Mapping[str, int] | None = None
) -> tuple[str, ...]:
    """The distinct words in natural order; of those that differ only in case, the commonest.

    `counts` has the rows of each word, where the words are not simply the column's texts.
    """
    counts = _word_counts(values) if counts is None else counts
    present = list(filter(None, counts))
    if options.letter_case == "keep" or not (values.is_free_text or options.letter_case):
        return tuple(natural_order(present))
    if dotted := next((w for w in present if w[-1] == "." and w[:-1] and w[:-1] in counts), None):
        values.warn(
            f"{listed([dotted[:-1], dotted])} were read as different values. If they are one, "
            "correct the spelling."
        )
    spellings = defaultdict(list)
    for word in present:
        spellings[word.casefold()].append(word)
    clashes = [sorted(variants) for variants in spellings.values() if len(variants) > 1]
    # Codes of one letter, as in character recognition, use case to tell values apart.
    keep = not options.letter_case and all(len(variants[0]) == 1 for variants in clashes)
    if clashes and not options.letter_case:
        outcome, choice = ("different values", "merge") if keep else ("one value", "keep")
        values.warn(
            f"{listed(min(clashes))} differ only in letter case and were read as {outcome}. "
            f"If that is wrong, use --letter-case {choice}."
        )
    if not keep:
        present = [max(sorted(variants), key=counts.__getitem__) for variants in spellings.values()]
    return tuple(natural_order(present))


def _word_counts(values: Values) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    for text, count in zip(values.texts, values.counts.tolist(), strict=True):
        counts[text] += count
    return counts


class KnownWords:
    """Finds texts among the training words, however they are spelled. Made once for a model.

    If the words `are_spelled`, they were text in training and not numbers: '1.10' is not '1.1'.
    """

    def __init__(
        self, words: Sequence[str], options: ReadOptions, *, are_spelled: bool = False
    ) -> None:
        self.words, self._are_spelled = words, are_spelled
        self._keeps_case = options.letter_case == "keep"
        self._exact = {word: position for position, word in enumerate(words)}

    def __contains__(self, text: object) -> bool:
        return text in self._exact

    def positions(self, texts: Sequence[str], *, are_numbers: bool = False) -> np.ndarray:
        """Each text's position among the words; -1 for one that is not there."""
        exact = self._exact
        found = [exact[t] if t in exact else self._loosely(t, are_numbers) for t in texts]
        return np.array(found, dtype=np.int64)

    def has_twin(self, number: str) -> bool:
        """Whether several words, as '1.1' and '1.10', are this number."""
        return self._loose.get(self._key(number)) == -1

    @cached_property
    def named(self) -> list[str]:
        """A saved model has placeholders for the others."""
        return [word for word in self.words if not is_placeholder(word)]

    def _loosely(self, text: str, is_number: bool) -> int:
        if not text:
            return -1
        key = self._key(text)
        is_fraction = isinstance(key, Decimal) and "." in without_zero_fraction(text)
        widths = self._fraction_widths if is_fraction else ()
        # A program may drop the zero of 1.50, but in '1.9, 1.10' the digits are the name.
        if widths and (text[-1] == "0" or (len(widths) > 1 and not is_number)):
            return -1
        return self._loose.get(key, -1)

    def _key(self, text: str) -> str | Decimal:
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
        return tidy(text) if self._keeps_case else loosely(text)

    @cached_property
    def _fraction_widths(self) -> set[int]:
        """The lengths of the words' fractions, or none if the words may have been true numbers."""
        numbers = [_DECIMAL.fullmatch(word) for word in self.named if word]
        fractions = [number[1] for number in numbers if number and number[1]]
        were_text = self._are_spelled or not all(numbers) or any(f[-1] == "0" for f in fractions)
        return set(map(len, fractions)) if were_text else set()

    @cached_property
    def _loose(self) -> dict[str | Decimal, int]:
        uses = Counter(keys := list(map(self._key, self.words)))
        loose = {key: position if uses[key] == 1 else -1 for position, key in enumerate(keys)}
        # A yes/no column comes back from a data frame or a spreadsheet as true/false or 1/0.
        truths = [TRUTH.get(loosely(word)) for word in self.words[:3]]
        if truths not in ([0, 1], [1, 0]):
            return loose
        spellings = ("0", "1", "false", "true", "no", "yes")[2 * ("-1" in self) :]
        return {self._key(word): truths.index(TRUTH[word]) for word in spellings} | loose


def chosen_words(values: Values, chosen: Chosen, options: ReadOptions) -> tuple[str, ...]:
    """The vocabulary of some of the column's texts."""
    counts = _word_counts(values)
    return vocabulary(values, options, {t: counts[t] for t in compress(values.texts, chosen)})


def _number_text(value: np.floating) -> str:
    if np.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else str(value)
