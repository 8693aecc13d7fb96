"""From a model and rows to the table of importances."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from chainforest.core.outputs import Truth
from chainforest.core.target import rarer_class
from chainforest.data import Feature
from chainforest.data.columns.embeddings.vectors import embed
from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.conventions import key_of
from chainforest.data.dataset import EmbeddedFeature
from chainforest.errors import InputError
from chainforest.models.explaining import ExplanationWarning, effort
from chainforest.models.explaining.effort import Effort
from chainforest.models.explaining.measures import (
    Measure,
    Scoring,
    change_in_predictions,
    metric_of,
)
from chainforest.models.explaining.overlap import overlap_note, trained_count
from chainforest.models.explaining.rows import Rows
from chainforest.models.explaining.shuffling import Shuffler
from chainforest.models.predictor import Predictor
from chainforest.models.trained_rows import row_digests

SECONDS_BETWEEN_LOG_LINES = 10


@dataclass(frozen=True)
class Settings:
    """The arguments of `Model.explain`."""

    metric: Any
    costs: Any
    repeats: int
    rows: int | None
    columns: int | None
    seed: int
    quiet: bool

    def __post_init__(self) -> None:
        for name, least in {"repeats": 2, "rows": 2, "columns": 1, "seed": 0}.items():
            value = getattr(self, name)
            if value is None and name in ("rows", "columns"):
                continue
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"--{name} takes a whole number from {least}, not {value!r}.")


def importances(
    model: Predictor, rows: Rows, positive: int | None, settings: Settings
) -> pd.DataFrame:
    if (n_rows := rows.X.shape[0]) < 2:
        raise InputError("One row cannot be shuffled. Give many: a few hundred are best.")
    if rows.y is None and (settings.metric is not None or settings.costs is not None):
        raise InputError(
            f"{'--metric' if settings.costs is None else '--costs'} needs the true "
            f"{'classes' if model.kind == 'multi-class' else 'labels'}, "
            "which these rows lack. Add them, or name their column with --target."
        )
    metric = None
    if rows.y is not None:
        if positive is None and model.kind == "multi-class" and len(model.labels) == 2:
            positive = rarer_class(rows.y)
        truth = Truth(rows.y, len(model.labels), positive, rows.weights)
        metric = metric_of(model, settings.metric, settings.costs, truth)
    sample = _Sample(model, rows, settings)
    chosen = sample.columns_to_measure()
    size, score = sample.rows_to_measure(chosen), None
    if metric is None:
        measure = change_in_predictions(model, sample.weights)
        shuffler = sample.shuffler(size, measure.response)
    else:
        scoring = Scoring(model, metric, truth.rows(sample.rows[:size]))
        shuffler = sample.shuffler(size, scoring.response)
        measure = scoring.measure(score := scoring.score(shuffler.before))
    groups = [chosen[[place]] for place in range(len(chosen))]
    harms = sample.harms(shuffler, measure, groups, settings.repeats, "Shuffling")
    table = sample.table(chosen, harms)
    trained = trained_count(row_digests(rows.X, rows.features), model.trained_rows)
    for note in (overlap_note(trained, n_rows, model.trained_rows), _unmeasured_note(table)):
        if note:
            warnings.warn(note, ExplanationWarning, stacklevel=3)
    table.attrs = {
        **{"measure": measure.title, "metric": metric and metric.name, "score": score},
        **{"repeats": settings.repeats, "rows": size, "all_rows": n_rows, "trained_rows": trained},
        "is_weighted": rows.weights is not None,
    }
    return table


class _Sample:
    """A sample of the rows in random order, so that its first rows are a sample too."""

    def __init__(self, model: Predictor, rows: Rows, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.random = np.random.default_rng(settings.seed)
        self.rows = self.random.permutation(rows.X.shape[0])[: settings.rows or effort.MOST_ROWS]
        self.X = rows.X[self.rows]
        self.weights = None if rows.weights is None else rows.weights[self.rows]
        self.features = _with_vectors(self.X, rows.features, model.encoder.features)
        names = [feature.name for feature in rows.features]
        self.owners = model.sources
        self.names = [key_of(name, n) for n, name in enumerate(names[: self.owners.max() + 1])]
        self.effort = Effort.of(self.X, rows.features, self.owners, len(model.labels))

    def columns_to_measure(self) -> np.ndarray:
        """Those that vary or, where they are too many, those that move the predictions most."""
        varying, count = np.flatnonzero(self.effort.shares), self.settings.columns
        if count is None:
            work = (effort.WORK + effort.SCREENING_WORK) / self.settings.repeats
            affordable = self.effort.rows(varying[:, None], work)
            is_narrow = affordable >= min(effort.FEWEST_ROWS, len(self.rows))
            count = len(varying) if is_narrow else effort.SHORTLIST
        if count >= len(varying):
            return varying
        measure = change_in_predictions(self.model, self.weights)
        work = effort.SCREENING_WORK / effort.screening_rounds(len(varying), count)

        def harms(groups: list[np.ndarray]) -> np.ndarray:
            size = max(self.effort.rows(groups, work), effort.FEWEST_SCREENED_ROWS)
            title = f"Screening {sum(map(len, groups)):,} columns"
            shuffler = self.shuffler(size, measure.response)
            return self.harms(shuffler, measure, groups, 1, title)[:, 0]

        return effort.shortlisted(varying, count, harms)

    def rows_to_measure(self, chosen: np.ndarray) -> int:
        affordable = self.effort.rows(chosen[:, None], effort.WORK / self.settings.repeats)
        return min(self.settings.rows or max(affordable, effort.FEWEST_ROWS), len(self.rows))

    def shuffler(self, size: int, response: str) -> Shuffler:
        ask = partial(self.model.answers, response, features=self.features)
        return Shuffler(self.X[:size], ask)

    def harms(
        self, shuffler: Shuffler, measure: Measure, groups: list[Any], repeats: int, title: str
    ) -> np.ndarray:
        """(groups, repeats). All the groups get the same shuffles, which makes them comparable."""
        orders = [self.random.permutation(shuffler.X.shape[0]) for _ in range(repeats)]
        columns = (np.flatnonzero(np.isin(self.owners, group)) for group in groups)
        answers = shuffler.answers((group, order) for group in columns for order in orders)
        pause = 0.1 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
        with tqdm(
            answers,
            title,
            len(groups) * repeats,
            mininterval=pause,
            disable=self.settings.quiet,
            unit="shuffle",
        ) as shown:
            harms = [measure.harm(shuffler.before, after) for after in shown]
        return np.reshape(harms, (len(groups), repeats))

    def table(self, chosen: np.ndarray, harms: np.ndarray) -> pd.DataFrame:
        """Shuffling a column of one value does nothing. Those that were screened out are blank."""
        importance, spread = np.tile(np.where(self.effort.shares > 0, np.nan, 0), (2, 1))
        importance[chosen], spread[chosen] = harms.mean(axis=1), harms.std(axis=1, ddof=1)
        table = pd.DataFrame({"feature": self.names, "importance": importance, "spread": spread})
        table = table.round(12)  # so that rounding errors break no tie
        return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _with_vectors(X: Any, read: Sequence[Feature], trained: Sequence[Feature]) -> list[Feature]:
    """Each text is embedded here once, and not again for each shuffle."""
    features = list(read)
    for column, feature in enumerate(trained):
        if isinstance(feature, EmbeddedFeature):
            (codes,), texts = dense_columns(X, np.array([column])), read[column].categories or ()
            used = np.unique(codes[~np.isnan(codes)]).astype(np.intp)
            vectors = np.zeros((len(texts), feature.embedder.width), np.float32)
            vectors[used] = embed(feature.embedder, [texts[code] for code in used])
            features[column] = EmbeddedFeature.of(read[column], feature.embedder, vectors)
    return features


def _unmeasured_note(table: pd.DataFrame) -> str | None:
    if not (count := table["importance"].isna().sum()):
        return None
    return (
        f"{count:,} of the {len(table):,} columns moved the predictions least in a first "
        "screening, and are listed last without an importance. To measure more, raise --columns."
    )
