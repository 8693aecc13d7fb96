"""Reading a feature whose cells list tags, such as 'Action,Horror': a 0/1 column for each tag."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from chainforest.data import limits
from chainforest.data.columns.encoding.rare_categories import MOST_COPIES
from chainforest.data.columns.parsing.texts import holds_text
from chainforest.data.columns.parsing.values import KnownWords, Values, vocabulary, words
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING_NUMBER, read_bound, read_number, tidy
from chainforest.data.table import Table

_SEPARATORS = ";|,"
_HINT = r"[;|,\[({]"
# A record, or a list of lists or records, whose items a typed table puts in quotes.
_NESTED = re.compile(r"""\[['"]?[\[{]|\[['"]?\(.*,|[({]\s*[\[({]|\{\s*(['"]).*?\1\s*:""")
_SAMPLE = 2000
_MOST_WORDS = 4
_MOST_TAGS = 1000
# X is dense, so a long table gets fewer tags.
_MOST_CELLS = 100_000_000
_QUOTED_TAG = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;'"][^,;]*)""")
_CALL = re.compile(r"(?:set|frozenset|list|tuple|array|c)\((.*?)(?:, ?dtype=[^()]*)?\)")
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")
_SPACED_NUMBERS = re.compile(r"[-+\d. ]+|(?:True|False| )+")


class Tags(NamedTuple):
    """For each row, how many tags it lists, and a 0 or 1 for each of `names`."""

    counts: np.ndarray
    indicators: np.ndarray
    names: tuple[str, ...]
    # None if every cell is a typed or a printed list.
    separator: str | None


def read_tags(table: Table, column: int, options: ReadOptions) -> Tags | None:
    """A training column as tags, or None if it holds none."""
    if not table.has_match(column, _HINT):
        return None
    distinct = pc.unique(table.cells(column)).drop_null()
    texts = distinct[:: max(len(distinct) // _SAMPLE, 1)].to_pylist()
    sample = [text for text in map(tidy, texts) if text.casefold() not in MISSING_NUMBER]
    if 2 * sum(bool(_NESTED.match(text)) for text in sample) >= len(sample):
        return None
    separator = None
    if not _are_printed_tags(sample):
        separator = next((sign for sign in _SEPARATORS if _separates_tags(sign, sample)), None)
        if separator is None:
            return None
    values = words(table, column, options)
    cell_tags = [items_of(text, separator) for text in values.texts]
    listed_with_others = {tag for tags in cell_tags if len(tags) > 1 for tag in tags}
    cell_tags = [
        [] if _means_no_tags(tags) and tags[0] not in listed_with_others else tags
        for tags in cell_tags
    ]
    rows = tag_counts(cell_tags, _counts_without_copies(values))
    names, coverage = _common_tags(values, rows, options)
    # Words that seldom come back, as keywords, are better served by n-grams.
    if not names or (coverage < 0.8 and holds_text(table, column)):
        return None
    return _as_columns(values, cell_tags, KnownWords(names, options), separator)[0]


def match_tags(
    table: Table, column: int, options: ReadOptions, known: KnownWords, separator: str | None
) -> Tags:
    """A column of new rows by the training tags, however its cells list them."""
    values = words(table, column, options, known)
    cell_tags = [_split_as_known(text, known, separator) for text in values.texts]
    cell_tags = [
        [] if _means_no_tags(tags) and tags[0] not in known else tags for tags in cell_tags
    ]
    tags, unseen = _as_columns(values, cell_tags, known, separator)
    if unseen:
        doubt = "tags that were rare or unseen in training have no feature"
        values.tally(lambda _count, _rows, names: f"{doubt}: {names}.", names=unseen)
    return tags


def _split_as_known(text: str, known: KnownWords, separator: str | None) -> list[str]:
    """By the training rows' separator, unless another one gives more known tags."""
    if text in known:
        return [text]
    splits = [items_of(text, sign) for sign in [separator, *(s for s in _SEPARATORS if s in text)]]
    return max(splits, key=lambda tags: sum(tag in known for tag in tags))


def _means_no_tags(tags: list[str]) -> bool:
    return len(tags) == 1 and tags[0].casefold() in MISSING_NUMBER


def _are_printed_tags(sample: list[str]) -> bool:
    """Whether the cells are lists as a program prints them, and no vectors or prose."""
    lists = [text for text in sample if isinstance(unwrapped(text), list) or text[0] == "["]
    if len(lists) < 0.9 * len(sample) or not all(text[-1] in "])}" for text in lists):
        return False
    cell_tags = [items_of(text, None) for text in lists]
    if not any(len(tags) > 1 for tags in cell_tags) and not re.search("['\"]", "".join(lists)):
        return False
    return not _are_numbers(cell_tags) or _are_tag_numbers(cell_tags)


def _separates_tags(separator: str, sample: list[str]) -> bool:
    """A tag may come first in one cell and later in another. 'Portland, OR' keeps its order."""
    cell_tags = [items_of(text.casefold(), separator) for text in sample]
    several = [text for text, tags in zip(sample, cell_tags, strict=True) if len(tags) > 1]
    if len(several) < 2:
        return False
    moving = {tags[0] for tags in cell_tags if tags} & {t for tags in cell_tags for t in tags[1:]}
    every = [tag for tags in cell_tags for tag in tags]
    if 3 * sum(tag in moving for tag in every) < len(every):
        return False
    if _are_numbers(cell_tags):
        # '1,5' has a decimal comma, unless other cells are like '1,5,12'.
        lists = sum(not (read_number(text) or read_bound(text)) for text in several)
        return lists >= max(len(several) / 50, 2) and _are_tag_numbers(cell_tags)
    are_short = median(len(tag.split()) for tag in every) <= _MOST_WORDS
    return are_short and not _is_in_order(cell_tags, separator)


def _is_in_order(cell_tags: list[list[str]], separator: str) -> bool:
    """Whether the places count, as in the route 'JFK,LAX' or the address 'Soho, London, UK'."""
    steps = {step for tags in cell_tags for step in pairwise(tags)}
    if all(len(tags) == 2 for tags in cell_tags) and any(step[::-1] in steps for step in steps):
        return len(steps) <= limits.MAX_ONE_HOT
    # A town is nearly always followed by the same country.
    leaders = {first for first, _ in steps}
    return separator == "," and len(leaders) > 3 and len(steps) <= 1.1 * len(leaders)


def _are_numbers(cell_tags: list[list[str]]) -> bool:
    tags = [tag for tags in cell_tags for tag in tags]
    return 2 * sum(bool(read_number(t)) or t in ("True", "False") for t in tags) > len(tags)


def _are_tag_numbers(cell_tags: list[list[str]]) -> bool:
    """Vectors have one length, and measurements have fractions or come twice in a cell."""
    is_set = [len(set(tags)) == len(tags) and all(map(str.isdigit, tags)) for tags in cell_tags]
    return len({len(tags) for tags in cell_tags if tags}) > 1 and sum(is_set) >= 0.98 * len(is_set)


def _counts_without_copies(values: Values) -> np.ndarray:
    """The rows of each cell. A few copies of a row count once, since its tags may name a person."""
    are_copies = (values.counts > 1) & (values.counts <= MOST_COPIES)
    for column in range(len(values.table.names)):
        if not len(rows := np.flatnonzero(are_copies[values.index])):
            break
        cells = values.table.cells(column).take(rows).combine_chunks()
        codes = pc.dictionary_encode(cells, null_encoding="encode").indices.to_numpy()
        any_code = np.zeros(len(are_copies), codes.dtype)
        any_code[places := values.index[rows]] = codes
        are_copies[places[codes != any_code[places]]] = False
    return np.where(are_copies, 1, values.counts)


def _common_tags(
    values: Values, rows: Counter[str], options: ReadOptions
) -> tuple[tuple[str, ...], float]:
    """The tags that get a feature, and their share of all. One that only one row has gets none."""
    names = vocabulary(values, options, rows)
    places = KnownWords(names, options).positions(list(rows))
    counts = np.bincount(places, list(rows.values()), len(names))
    most = min(max(_MOST_CELLS // values.table.rows, limits.MAX_ONE_HOT), _MOST_TAGS)
    commonest = np.argsort(-counts, kind="stable")[:most]
    kept = np.sort(commonest[counts[commonest] > 1])
    return tuple(names[place] for place in kept), counts[kept].sum() / max(counts.sum(), 1)


def _as_columns(
    values: Values, cell_tags: Sequence[list[str]], known: KnownWords, separator: str | None
) -> tuple[Tags, list[str]]:
    """Also the tags that are not known."""
    indicators, unseen = tag_indicators(cell_tags, known)
    counts = np.array([len({tag.casefold() for tag in tags}) for tags in cell_tags], np.float32)
    found = Tags(counts[values.index], indicators[values.index], tuple(known.words), separator)
    return found, unseen


def tag_counts(cell_tags: Sequence[list[str]], rows_of_cells: np.ndarray) -> Counter[str]:
    """How many rows have each tag."""
    counts: Counter[str] = Counter()
    for tags, rows in zip(cell_tags, rows_of_cells.tolist(), strict=True):
        counts.update(dict.fromkeys(tags, rows))
    return counts


def tag_indicators(
    cell_tags: Sequence[list[str]], known: KnownWords
) -> tuple[np.ndarray, list[str]]:
    """A 0 or 1 for each cell and known tag, and the tags that are not known."""
    distinct = list(dict.fromkeys(tag for tags in cell_tags for tag in tags))
    place_of = dict(zip(distinct, known.positions(distinct).tolist(), strict=True))
    indicators = np.zeros((len(cell_tags), len(known.words)), dtype=np.uint8)
    for row, tags in enumerate(cell_tags):
        indicators[row, [place_of[tag] for tag in tags if place_of[tag] >= 0]] = 1
    return indicators, [tag for tag in distinct if place_of[tag] < 0]


def unwrapped(text: str) -> str | list[str]:
    """A printed collection's items; or text without brackets, which a separator must split."""
    if text in ("character(0)", "integer(0)"):
        return []
    inner = _NUMPY_SCALAR.sub(r"\1", text)
    if call := _CALL.fullmatch(inner):
        inner = call[1] if call[1].startswith(("[", "{")) else f"[{call[1]}]"
    brackets, inner = inner[:1] + inner[-1:], inner[1:-1].strip()
    # '(new) cat (old)' and '(other)' are names.
    is_tuple = brackets == "()" and re.fullmatch(r"""|['"].*|[^()]*,[^()]*""", inner)
    if not (is_tuple or brackets in ("[]", "{}")):
        return text
    if re.search(r"""^['"]|[,;]""", inner):
        return ["".join(groups) for groups in _QUOTED_TAG.findall(inner)]
    return inner.split() if _SPACED_NUMBERS.fullmatch(inner) else inner


def items_of(text: str, separator: str | None) -> list[str]:
    """A printed collection's items, or else the parts of the text between separators."""
    content = unwrapped(text)
    if isinstance(content, str):
        content = content.split(separator) if separator else [content]
    return list(filter(None, map(tidy, content)))
