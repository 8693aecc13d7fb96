"""A row's Shapley values in the user's terms: as a table, and as reasons in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chainforest.data.conventions import key_of
from chainforest.data.formats.cells import cell_text
from chainforest.data.given import given_column, storable
from chainforest.data.new_rows import NewRows
from chainforest.data.spelling import listed, tidy
from chainforest.models.explaining.shapley import Explainer, Game

LONGEST_VALUE, WORDS_SHOWN = 60, 3


class Contribution(NamedTuple):
    column: str
    value: Any
    word: str | None
    contribution: float


def explained_labels(predicted: np.ndarray, probabilities: np.ndarray) -> list[np.ndarray]:
    """Each row's class, or its labels, the likeliest first. Without any, the likeliest label."""
    if predicted.ndim == 1:
        return list(predicted[:, None])
    ranked = np.argsort(-probabilities, axis=1, kind="stable")
    return [
        order[row[order] > 0] if row.any() else order[:1]
        for row, order in zip(predicted, ranked, strict=True)
    ]


class Reasons:
    """`chosen` has, for each row, the classes or labels whose `probabilities` are explained."""

    def __init__(
        self,
        explainer: Explainer,
        rows: NewRows,
        probabilities: np.ndarray,
        chosen: Sequence[np.ndarray],
    ) -> None:
        self.explainer, self.rows = explainer, rows
        self._games = explainer.games(rows.X, rows.features, probabilities, chosen)
        self._cells = cache(lambda column: given_column(rows.table, rows.columns[column]).array)

    def table(self, labels: np.ndarray, index: Sequence[Any]) -> pd.DataFrame:
        baseline = self.explainer.baseline
        lines = [
            (index[row], labels[label], *found, baseline[label], final)
            for row, game in enumerate(self._games)
            for label, final, values in zip(game.labels, game.final, game.values().T, strict=True)
            for found in self._contributions(row, game, values, np.arange(len(values)))
        ]
        names = ["row", "label", *Contribution._fields, "baseline", "probability"]
        cells = pd.DataFrame(lines, columns=names, dtype=object)
        return cells.infer_objects().assign(value=cells["value"])

    def in_words(self, count: int) -> Iterator[list[str | None]]:
        """Each row's largest. Its labels take turns."""
        model = self.explainer.model
        for row, game in enumerate(self._games):
            by_label = []
            for label, values in zip(game.labels, game.values().T, strict=True):
                start = f"{model.labels[label]}: " if model.kind == "multi-label" else ""
                by_label.append([start + text for text in self._largest(row, game, values, count)])
            turns = filter(None, chain.from_iterable(zip_longest(*by_label)))
            yield list(islice(chain(turns, [None] * count), count))

    def _largest(self, row: int, game: Game, values: np.ndarray, count: int) -> Iterator[str]:
        """A text is one reason, with its chief words, unless it is the only column."""
        is_alone = len(self.explainer.model.encoder.features) == 1
        groups = defaultdict(list)
        for player, column in enumerate(game.players):
            if self.rows.columns[column] >= 0:
                groups[player if is_alone else column].append(player)
        sizes = values.tolist()
        totals = {key: sum(sizes[player] for player in group) for key, group in groups.items()}
        for key in sorted(totals, key=lambda key: -round(abs(totals[key]), 6))[:count]:
            total = totals[key]
            chief = sorted(groups[key], key=lambda player: -sizes[player] * total)[:WORDS_SHOWN]
            found = list(self._contributions(row, game, values, chief))
            words = [one.word for one in found if one.word]
            said = f"has {listed(words)}" if words else _is(found[0].value)
            yield f"{found[0].column} {said} ({round(total, 3) + 0.0:+.3f})"

    def _contributions(
        self, row: int, game: Game, values: np.ndarray, players: Any
    ) -> Iterator[Contribution]:
        for player in players:
            # A column that was empty in training is not read.
            if self.rows.columns[column := game.players[player]] >= 0:
                name = key_of(self.rows.features[column].name, column)
                value = self._cells(column)[row]
                yield Contribution(name, value, game.words[player], float(values[player]))


def _is(value: Any) -> str:
    if isinstance(value, float | np.floating) and not value.is_integer():
        value = float(f"{value:.7g}")
    if not (text := tidy(storable(cell_text(value) or ""))):
        return "is missing"
    return f"= {text[:LONGEST_VALUE]}{'…' * (len(text) > LONGEST_VALUE)}"
