"""`lightgbm-features`: the mean of several LightGBMs on generated features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse

from chainforest.core.context import Context, is_ordered, weights_of
from chainforest.core.folds import Fold, is_representative, validation_folds
from chainforest.core.weighting.sums import weighted
from chainforest.generated.columns import GeneratedColumns
from chainforest.generated.screening import screened
from chainforest.generated.shares import Targets
from chainforest.standard.boosting import ClassBoosting, LabelBoosting, rate_for, work_of
from chainforest.standard.lightgbm import LightGBM, Settings, binning, grown, stopped_early, watched
from chainforest.standard.lightgbm_text import LightGBMText
from chainforest.standard.search import seed_of

N_PARTS, MOST_HELD_ROWS = 8, 5000  # a model is stopped by one part of the rows
FEW_ROWS, MUCH_WORK = 2000, 2.5e6
SHARE_OF_WORK = 0.2  # a tree sees few of the columns
BINS, FEWEST_COLUMNS = 63, 4
HALVES = {True: (16, 0.3), False: (12, 0.2)}  # leaves and share of the columns, by extra_trees
PATIENCE = 3.0  # more than `lightgbm` has, since fewer rows are watched


@dataclass(frozen=True, eq=False)
class OnFeatures:
    """A booster of the features at this `place` among the estimator's."""

    place: int
    booster: LightGBMText

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.booster.predict_proba(X[self.place])


@dataclass(frozen=True, eq=False)
class _Draw:
    """The binned features of all rows. Those that `fold` holds out get what new rows would."""

    rows: lightgbm.Dataset
    fold: Fold
    held_out: Any


class _LightGBMFeatures(LightGBM):
    features_: list[GeneratedColumns]

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        space = super().search_space() | {"colsample_bytree": {"low": 0.05, "high": 0.6}}
        del space["extra_trees"]
        return space

    def _prepared(self, X: Any) -> list[Any]:
        return [features.transform(X) for features in self.features_] or [X]

    def _boost(
        self, X: Any, targets: np.ndarray, trees_per_round: int, context: Context | None
    ) -> None:
        random = np.random.default_rng(seed := seed_of(self.random_state))
        labels = Targets.of(targets[0] if len(targets) == 1 else targets.T, context)
        is_category = np.isin(range(X.shape[1]), self.columns_.coded)
        kinds = [] if sparse.issparse(X) else [Targets.in_order, Targets.in_folds]
        self.features_, recipes, made = [], [], X
        # The second kind is safe only in models that held-out rows stop.
        for hidden in kinds[: 1 if self.folds == 0 or is_ordered(context) else 2]:
            recipes.append(screened(X, is_category, labels, hidden, random))
            features, columns = GeneratedColumns.learn(X, hidden(labels, random, None), recipes[-1])
            made = made if self.features_ else columns
            self.features_.append(features)

        work = SHARE_OF_WORK * work_of(made, trees_per_round)
        usual = 2 if work > MUCH_WORK else N_PARTS if X.shape[0] < FEW_ROWS else 4
        count, bins = usual if self.folds is None else self.folds, binning(made, seed, BINS)
        parts = max(N_PARTS, count, X.shape[0] // MOST_HELD_ROWS)
        folds = validation_folds(labels.classes, parts, np.inf, seed, context)[:count]
        whole, weights = None, weights_of(context)
        if not (folds and is_representative(labels.classes, folds, context)):
            whole = lightgbm.Dataset(made, weight=weights, params=bins).construct()
            del self.features_[1:]

        def drawn(place: int, fold: Fold) -> _Draw:
            Z = X
            if kinds:
                Z = GeneratedColumns.learn(X, kinds[place](labels, random, fold), recipes[place])[1]
            rows = lightgbm.Dataset(Z, weight=weights, params=bins).construct()
            return _Draw(rows, fold, Z[fold[1]])

        draws = [[drawn(n, fold) for fold in folds] for n in range(len(self.features_) or 1)]
        self.boosters_ = []
        for y in targets:
            settings = bins | self._settings(y, made, self.learning_rate or rate_for(work))
            halves = list(self._halves(settings, made.shape[1]))
            found = [self._boosters(halves, some, whole, y) for some in draws]
            places = _better(found, draws, y, context)
            self.boosters_.append([OnFeatures(n, text) for n in places for text in found[n]])

    def _halves(self, settings: Settings, n_columns: int) -> Iterator[Settings]:
        fewest = min(1, FEWEST_COLUMNS / n_columns)
        for is_extra, (leaves, share) in HALVES.items():
            if self.extra_trees in (None, is_extra):
                yield settings | {
                    "extra_trees": is_extra,
                    "num_leaves": self.num_leaves or max(leaves, is_extra * settings["num_leaves"]),
                    "feature_fraction": self.colsample_bytree or max(share, fewest),
                }

    def _boosters(
        self, halves: list[Settings], draws: list[_Draw], whole: Any, y: np.ndarray
    ) -> list[LightGBMText]:
        """One for each draw, with the halves in turn; or each half on the `whole` of the rows."""
        found: dict[int, LightGBMText] = {}
        for first, settings in enumerate(halves):
            n_rounds, places = self.n_estimators, range(first, len(draws), len(halves))
            if taken := [draws[place] for place in places] or draws[: bool(whole)]:
                models = [watched(settings, d.rows.set_label(y), *d.fold) for d in taken]
                _, n_rounds = stopped_early(models, n_rounds, PATIENCE)
            if whole:
                found[first] = grown(settings, whole.set_label(y), n_rounds)
            elif taken:
                texts = (LightGBMText.of(model, n_rounds) for model in models)
                found.update(zip(places, texts, strict=True))
        return [found[place] for place in sorted(found)]


def _better(
    found: list[list[LightGBMText]],
    draws: list[list[_Draw]],
    y: np.ndarray,
    context: Context | None,
) -> list[int]:
    """Both kinds of shares, unless one alone beats their mean by a standard error."""
    if len(found) == 1:
        return [0]

    def likelihood(booster: LightGBMText, draw: _Draw) -> np.ndarray:
        return booster.predict_proba(draw.held_out)[np.arange(len(draw.fold[1])), y[draw.fold[1]]]

    given = [np.concatenate([*map(likelihood, *kind)]) for kind in zip(found, draws, strict=True)]
    weights = weights_of(context, np.concatenate([draw.fold[1] for draw in draws[0]]))
    for place, alone in enumerate(given):
        gains = weighted(np.log(alone + 1e-6) - np.log(np.mean(given, axis=0) + 1e-6), weights)
        if gains.mean() > gains.std() / np.sqrt(len(gains)):
            return [place]
    return [0, 1]


class LightGBMFeaturesClassifier(_LightGBMFeatures, ClassBoosting):
    """LightGBMs on a table's generated features, with the parameters of `LightGBMClassifier`.

    Features are generated twice. One set takes a row's class shares from the rows before it in a
    random order, which cannot leak. The other takes them from four fifths of the rows, which is
    less noisy. Each of `folds` has a model on both. A set is dropped if it is clearly the worse.

    A fold holds out an eighth of the rows, which stop its models, and whose labels are in none of
    its shares. None is 8 on a small table, 2 on a large one, and otherwise 4. With 0, every round
    is kept. In time order the folds only find the rounds, and all rows are then learned. Both
    cases have only the first set.

    The folds take two settings in turn: `extra_trees` with at least 16 leaves and 30% of the
    columns, and plain trees with 12 leaves and 20%. A parameter that you give holds for both.
    """


class MultiLabelLightGBMFeaturesClassifier(_LightGBMFeatures, LabelBoosting):
    """A `LightGBMFeaturesClassifier` for each label. The labels share their features."""
