"""Shapley values of a row's columns and words.

A walk goes from a row of the background to the row, and takes the row's values one player at a
time. A player's value is the mean change in probability at its step. So the values add up to the
row's probability less the background's, however few the walks are.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Feature
from chainforest.data.columns.encoding.ngrams import WORD
from chainforest.data.columns.encoding.plain import text_columns
from chainforest.data.columns.encoding.raw import MADE_UP
from chainforest.data.columns.parsing.times.dates import calendar_parts
from chainforest.data.conventions import key_of
from chainforest.data.dataset import TextFeature
from chainforest.errors import InputError
from chainforest.models.explaining.shuffling import CELLS_AT_ONCE, ROWS_AT_ONCE, differences
from chainforest.models.predictor import Predictor

# Every order is walked while the model need not be asked about more rows than this for each.
MOST_EXACT_ROWS, MOST_EXACT_PLAYERS = 512, 6
# In a text of more distinct words, neighbours play together.
MOST_WORDS, USUAL_WORDS = 128, 16

# For each text column, the code of each text that the model is about to be asked.
Codes = dict[int, dict[str, int]]


def n_walks(n_players: int) -> int:
    return 32 if n_players <= 16 else 16 if n_players <= 64 else 8


class Explainer:
    """The `background` holds made-up cells of X's `columns`. Its other cells are 0."""

    def __init__(self, model: Predictor) -> None:
        self.model, features = model, model.encoder.features
        self.sources = model.sources
        self.texts = list(text_columns(features))
        if len(self.texts) == len(features):
            self.columns = np.arange(len(features))
            self.background = np.full((1, len(features)), np.nan, np.float32)
        elif model.summaries is None:
            raise InputError(
                "Reasons compare a row with the training columns' distributions, which this older "
                "model does not hold. Export it again from its run, or fit it again."
            )
        else:
            self.columns = model.summaries.columns
            n_players = len(np.unique(self.sources[self.columns])) + USUAL_WORDS * len(self.texts)
            self.background = model.summaries.sample(n_walks(n_players))
            self._match_parts()
        raw = np.arange(len(features), len(self.sources))
        self.columns = np.append(self.columns, raw)
        self.background = np.pad(self.background, [(0, 0), (0, len(raw))], constant_values=MADE_UP)
        rows = self._whole_rows(self.background, self.columns, as_sparse=False)
        features = (*features, *model.encoder.raw)
        self.probabilities = model.answers("probabilities", rows, features).astype(np.float64)
        self.baseline = self.probabilities.mean(axis=0)

    def _match_parts(self) -> None:
        """A date's calendar parts, and the length of a list of tags, follow from other cells."""
        trained, cells = self.model.conventions, self.background
        sources = self.sources[: len(self.model.encoder.features)]
        for source in np.unique(sources[sources != np.arange(len(sources))]):
            places = np.flatnonzero(sources[self.columns] == source)
            if len(places) < (sources == source).sum():
                continue
            key = key_of(self.model.encoder.features[source].name, source)
            if key in trained.dates:
                seconds = cells[:, places[0]].astype(np.float64) + trained.offsets.get(key, 0)
                cells[:, places[1:]] = calendar_parts(seconds, trained.dates[key])
            else:
                cells[:, places[0]] = cells[:, places[1:]].sum(axis=1)

    def games(
        self, X: Any, features: Sequence[Feature], final: np.ndarray, chosen: Sequence[np.ndarray]
    ) -> Iterator["Game"]:
        """One for each row. Of its probabilities in `final`, the `chosen` are explained."""
        codes: Codes = {column: {} for column in self.texts}
        raw = features[len(self.model.encoder.features) :]
        games: list[Game] = []
        batch: list[tuple[Game, Any]] = []
        n_rows = n_cells = 0
        for row, labels in enumerate(chosen):
            game = Game(self, X[row : row + 1], features, labels, final[row, labels])
            for states in game.states(codes):
                batch.append((game, self._whole_rows(states, game.active, sparse.issparse(X))))
                n_rows, n_cells = n_rows + len(states), n_cells + states.size
                if n_rows >= ROWS_AT_ONCE or n_cells >= CELLS_AT_ONCE:
                    self._ask(batch, codes, raw)
                    yield from games
                    games, batch, n_rows, n_cells = [], [], 0, 0
            games.append(game)
        self._ask(batch, codes, raw)
        yield from games

    def _ask(self, batch: list[tuple["Game", Any]], codes: Codes, raw: Sequence[Feature]) -> None:
        if not batch:
            return
        features, blocks = [*self.model.encoder.features, *raw], [block for _, block in batch]
        for column, texts in codes.items():
            features[column] = TextFeature(features[column].name, tuple(texts))
            texts.clear()
        X = sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)
        found, start = self.model.answers("probabilities", X, features), 0
        for game, block in batch:
            game.answers.append(found[start : (start := start + block.shape[0]), game.labels])

    def _whole_rows(self, cells: np.ndarray, columns: np.ndarray, as_sparse: bool) -> Any:
        if len(columns) == len(self.sources) and not as_sparse:
            return cells.copy()  # an estimator may write to its input
        packed = sparse.csr_array(cells)
        arrays = (packed.data, columns[packed.indices].astype(np.int32), packed.indptr)
        return sparse.csr_array(arrays, (len(cells), len(self.sources)))


class Game:
    """One row's players: for each, its column in `players`, and in `words` its word or None."""

    def __init__(
        self,
        explainer: Explainer,
        row: Any,
        features: Sequence[Feature],
        labels: np.ndarray,
        final: np.ndarray,
    ) -> None:
        self.labels, self.final = labels, final
        self._first = explainer.probabilities[:, labels]
        self.answers = [np.empty((0, len(labels)))]
        if sparse.issparse(row):
            self.active = np.union1d(explainer.columns, row.indices)
            self._cells = row[:, self.active].toarray()[0]
        else:
            self.active, self._cells = np.arange(row.shape[1]), row[0]
        # A text's raw value is made up from the words that are left in X.
        sources = explainer.sources[self.active]
        is_raw_text = np.isin(sources, explainer.texts) & (sources != self.active)
        self._cells = np.where(is_raw_text, np.float32(MADE_UP), self._cells)
        self._background = np.zeros((len(self._first), len(self.active)), np.float32)
        self._background[:, self.active.searchsorted(explainer.columns)] = explainer.background
        players, self._player_of = np.unique(sources, return_inverse=True)
        self.players: list[int] = players.tolist()
        self.words: list[str | None] = [None] * len(players)
        self._texts: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for column in explainer.texts:
            if not np.isnan(code := self._cells[self.active.searchsorted(column)]):
                self._add_words(column, (features[column].categories or ())[int(code)])
        self._plan()

    def _add_words(self, column: int, text: str) -> None:
        """The first takes the column's place among the players. Repeats of a word play as one."""
        if not (found := list(WORD.finditer(text))):
            return
        spelled: dict[str, str] = {}
        for word in found:
            spelled.setdefault(word[0].casefold(), word[0])
        size, keys = -(-len(spelled) // MOST_WORDS), list(spelled)
        groups = [keys[start : start + size] for start in range(0, len(keys), size)]
        places = [self.players.index(column)]
        places += range(len(self.players), len(self.players) + len(groups) - 1)
        self.players += [column] * (len(groups) - 1)
        self.words += [None] * (len(groups) - 1)
        player_of: dict[str, int] = {}
        for place, group in zip(places, groups, strict=True):
            self.words[place] = " ".join(spelled[key] for key in group)
            player_of |= dict.fromkeys(group, place)
        ends = [word.end() for word in found]
        pieces = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        owners = [player_of[word[0].casefold()] for word in found]
        self._texts[column] = np.array(pieces, object), np.array(owners)

    def _plan(self) -> None:
        """The steps that change the row, and the states before a walk's end that must be asked."""
        n_players, n_starts = len(self.players), len(self._first)
        differs = np.zeros((n_starts, n_players), bool)
        starts, places = np.nonzero(differences(self._background, self._cells))
        differs[starts, self._player_of[places]] = True
        differs[:, [word is not None for word in self.words]] = True
        orders, self._ranks = _orders(n_players, n_starts)
        self._starts = np.arange(len(orders)) % n_starts
        self._walks, self._steps = np.nonzero(differs[self._starts[:, None], orders])
        self._movers = orders[self._walks, self._steps]
        self._inner = self._asked = np.flatnonzero(self._walks[:-1] == self._walks[1:])
        self._answer_of = np.arange(len(self._inner))
        if n_players <= MOST_EXACT_PLAYERS:  # the walks cross often
            starts = self._starts[self._walks[self._inner]]
            bits = (self._taken(self._inner) & differs[starts]) @ (1 << np.arange(n_players))
            keys = starts << n_players | bits
            _, firsts, self._answer_of = np.unique(keys, return_index=True, return_inverse=True)
            self._asked = self._inner[firsts]

    def _taken(self, states: np.ndarray) -> np.ndarray:
        return self._ranks[self._walks[states]] <= self._steps[states, None]

    def states(self, codes: Codes) -> Iterator[np.ndarray]:
        """The `active` cells of the rows to ask about, in blocks."""
        size = max(CELLS_AT_ONCE // max(len(self.active), 1), 1)
        for start in range(0, len(self._asked), size):
            taken = self._taken(asked := self._asked[start : start + size])
            background = self._background[self._starts[self._walks[asked]]]
            cells = np.where(taken[:, self._player_of], self._cells, background)
            for column, known in codes.items():
                texts = [""] * len(cells)
                if column in self._texts:
                    pieces, owners = self._texts[column]
                    texts = ["".join(np.where(kept, pieces, " ")) for kept in taken[:, owners]]
                cells[:, self.active.searchsorted(column)] = [
                    known.setdefault(text, len(known)) if text.strip() else np.nan for text in texts
                ]
            yield cells

    def values(self) -> np.ndarray:
        """(players, labels), once the `answers` are in."""
        after = np.tile(self.final.astype(np.float64), (len(self._walks), 1))
        after[self._inner] = np.concatenate(self.answers)[self._answer_of]
        before = self._first[self._starts[self._walks]]
        before[self._inner + 1] = after[self._inner]
        totals = np.zeros((len(self.players), len(self.labels)))
        np.add.at(totals, self._movers, after - before)
        return totals / len(self._starts)


@lru_cache(maxsize=32)
def _orders(n_players: int, n_starts: int) -> tuple[np.ndarray, np.ndarray]:
    """Each walk's players in order, and each player's step. Every start has as many walks."""
    if n_players <= MOST_EXACT_PLAYERS and n_starts << n_players <= MOST_EXACT_ROWS:
        orders = np.repeat(np.array(list(permutations(range(n_players))), np.intp), n_starts, 0)
    else:
        half = (n_starts if n_starts > 1 else n_walks(n_players)) // 2
        drawn = np.random.default_rng(0).random((half, n_players)).argsort(axis=1)
        orders = np.concatenate([drawn, drawn[:, ::-1]])  # each pair meets in both orders
    return orders, orders.argsort(axis=1)
