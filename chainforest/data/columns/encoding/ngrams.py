"""Word and character n-gram TF-IDF, in any script."""

import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
import regex
from scipy import sparse

from chainforest.data.columns.encoding.rare_categories import MOST_COPIES

CHARACTERS = (3, 5)  # the shortest and longest character n-gram
MANY_TEXTS = 10
MIN_TEXTS = 2  # an n-gram of one text alone identifies it, and teaches nothing

# Chinese and Japanese have no spaces, and one character says about as much as a word. Any other
# sign, such as '?' or an emoji, is a word as well.
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
WORD = regex.compile(rf"[\w--{_IDEOGRAPH}]+|(?=\S)\X", regex.VERSION1)


@dataclass(frozen=True, eq=False)
class Ngrams:
    """Words and pairs of words, then runs of characters within a word.

    A text's value is (1 + log count) × idf, and each of the two kinds has a length of 1 / √2.

    - `terms`: the vocabulary in UTF-8, one n-gram a line. A space marks the end of a word.
    - `sizes`: how many are of words, and how many of characters.
    - `idf`: for each, 1 + log((1 + texts) / (1 + texts that hold it)).
    """

    terms: np.ndarray
    sizes: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Sequence[str], limit: int) -> tuple[Self, Any]:
        """At most `limit` n-grams of each kind, the commonest; and the TF-IDF of `texts`."""
        vocabularies, weights, blocks = [], [], []
        # A text that stands twice would give all its n-grams away, so copies count once.
        copies, rows = Counter(texts), {text: row for row, text in enumerate(texts)}
        voters = [
            n for n, text in enumerate(texts) if rows[text] == n or copies[text] > MOST_COPIES
        ]
        for counts, terms in _counted(texts):
            holders = np.bincount(counts.indices, minlength=len(terms))
            votes = np.bincount(counts[voters].indices, minlength=len(terms))
            # What each of many texts has equally often teaches nothing, and later ones may lack it.
            shared = np.flatnonzero(holders >= max(len(texts), MANY_TEXTS))
            votes[shared[np.ptp(counts[:, shared].toarray(), axis=0) == 0]] = 0
            kept = _commonest(votes, terms, limit)
            vocabularies.append([terms[place] for place in kept])
            weights.append((1 + np.log((1 + len(texts)) / (1 + holders[kept]))).astype(np.float32))
            blocks.append(_weighted(counts[:, kept], weights[-1]))
        lines = "\n".join(term for terms in vocabularies for term in terms)
        sizes = np.array([len(terms) for terms in vocabularies], dtype=np.int64)
        learned = cls(np.frombuffer(lines.encode(), np.uint8), sizes, np.concatenate(weights))
        return learned, _joined(blocks)

    def transform(self, texts: Sequence[str]) -> Any:
        blocks, weights = [], np.split(self.idf, self.sizes[:1])
        for (counts, terms), known, idf in zip(_counted(texts), self._places, weights, strict=True):
            places = np.fromiter((known.get(term, -1) for term in terms), np.int32, len(terms))
            found = np.flatnonzero(places >= 0)
            counts = counts[:, found]
            arrays = (counts.data, places[found][counts.indices], counts.indptr)
            blocks.append(_weighted(sparse.csr_array(arrays, shape=(len(texts), len(idf))), idf))
        return _joined(blocks)

    @property
    def vocabulary(self) -> list[str]:
        return self.terms.tobytes().decode().split("\n") if len(self.terms) else []

    @property
    def width(self) -> int:
        """With no n-gram there is one column of zeros, so the output is never without columns."""
        return max(len(self.idf), 1)

    @cached_property
    def _places(self) -> tuple[dict[str, int], ...]:
        terms, words = self.vocabulary, self.sizes[0]
        return tuple(dict(zip(kind, count())) for kind in (terms[:words], terms[words:]))


def _counted(texts: Sequence[str]) -> Iterator[tuple[Any, list[str]]]:
    """For each kind, the counts (texts, n-grams) and those n-grams."""
    ids, starts, words = _numbered(map(words_of, texts))
    word_counts = _counts(ids, starts, len(words))
    pair_counts, pairs = _pairs(ids, starts, words)
    yield sparse.hstack([word_counts, pair_counts], format="csr"), words + pairs
    del pair_counts, pairs
    # Each distinct word is cut up once, which is a tenth of the work of cutting up the texts.
    ids, starts, runs = _numbered(map(_runs, words))
    yield word_counts @ _counts(ids, starts, len(runs)), runs


def words_of(text: str) -> list[str]:
    whole = text.encode(errors="replace").decode()  # half a surrogate pair cannot be stored
    return WORD.findall(unicodedata.normalize("NFKC", whole).casefold())


def _runs(word: str) -> list[str]:
    padded, (shortest, longest) = f" {word} ", CHARACTERS
    return [
        padded[start : start + length]
        for length in range(shortest, longest + 1)
        for start in range(len(padded) - length + 1)
    ]


def _numbered(rows: Iterable[list[str]]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """All the rows' items as numbers, where each row starts, and the item of each number."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    ids, starts = array("i"), array("q", [0])
    for row in rows:
        ids.extend(map(numbers.__getitem__, row))
        starts.append(len(ids))
    return np.asarray(ids), np.asarray(starts), list(numbers)


def _pairs(ids: np.ndarray, starts: np.ndarray, words: list[str]) -> tuple[Any, list[str]]:
    lengths = np.diff(starts)
    firsts = np.delete(np.arange(len(ids)), starts[1:][lengths > 0] - 1)
    keys = ids[firsts].astype(np.int64) * len(words) + ids[firsts + 1]
    keys, pair_ids = np.unique(keys, return_inverse=True)
    left, right = (side.tolist() for side in np.divmod(keys, max(len(words), 1)))
    pairs = [f"{words[first]} {words[second]}" for first, second in zip(left, right, strict=True)]
    pair_starts = np.concatenate([[0], np.cumsum(np.maximum(lengths - 1, 0))])
    return _counts(pair_ids, pair_starts, len(pairs)), pairs


def _counts(ids: np.ndarray, starts: np.ndarray, width: int) -> Any:
    index = sparse.get_index_dtype(maxval=max(len(ids), width))  # liblinear takes only 32 bits
    arrays = (np.ones(len(ids), np.float32), ids.astype(index), starts.astype(index))
    counts = sparse.csr_array(arrays, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _commonest(holders: np.ndarray, terms: list[str], limit: int) -> np.ndarray:
    """Ties go by the alphabet, so that the order of the rows changes nothing."""
    repeated = sorted(np.flatnonzero(holders >= MIN_TEXTS).tolist(), key=terms.__getitem__)
    places = np.array(repeated, dtype=np.int64)
    return places[np.argsort(-holders[places], kind="stable")[:limit]]


def _weighted(counts: Any, idf: np.ndarray) -> Any:
    counts.sort_indices()
    values = np.log(counts.data, out=counts.data)
    values += 1
    values *= idf[counts.indices]
    lengths = np.diff(counts.indptr)
    filled = lengths > 0
    squares = np.add.reduceat(np.square(values), counts.indptr[:-1][filled])
    values /= np.repeat(np.sqrt(2 * squares), lengths[filled])
    return counts


def _joined(blocks: list[Any]) -> Any:
    joined = sparse.hstack(blocks, format="csr")
    return joined if joined.shape[1] else sparse.csr_array((joined.shape[0], 1), dtype=np.float32)
