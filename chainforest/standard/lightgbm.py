"""`lightgbm`: gradient-boosted trees, stopped early on training rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import lightgbm
import numpy as np
from scipy import sparse
from scipy.stats.contingency import chi2_contingency, crosstab

from chainforest.core.context import weights_of
from chainforest.portable.parameters import COUNT, NOT_NEGATIVE, Constraints, Interval
from chainforest.standard.boosting import Booster, Boosting, ClassBoosting, Effort, LabelBoosting
from chainforest.standard.lightgbm_text import ONE_QUIET_THREAD, LightGBMText

Settings = dict[str, Any]

SHARE = Interval(Real, 0, 1, closed="right")
ROUNDS_BETWEEN_CHECKS = 5
PATIENCE = 2.0  # rounds without a gain, times the learning rate
LEAST_GAIN = 5e-4  # of the first loss
FEW_ROWS = 4000
SPARSE_BINS = 15  # that a value is there says more than how large it is
# LightGBM ignores a category with fewer rows than `cat_smooth` in a leaf. Its default of 10 guards
# against noise, but after folds and bagging it hides the categories of up to SMALL_CATEGORY rows.
CAT_SMOOTH, SMALL_CATEGORY = 10, 30
SIGNIFICANCE = 0.01


@dataclass(eq=False, repr=False)
class LightGBM(Boosting):
    n_estimators: int = 1000
    _: KW_ONLY
    learning_rate: float | None = None
    num_leaves: int | None = None
    min_child_samples: int | None = None
    subsample: float = 0.75
    colsample_bytree: float | None = None
    reg_lambda: float = 0.1
    extra_trees: bool | None = None
    folds: int | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **Boosting._parameter_constraints,
        "num_leaves": [Interval(Integral, 2, 2**17, closed="both"), None],
        "min_child_samples": [COUNT, None],
        "subsample": [SHARE],
        "colsample_bytree": [SHARE, None],
        "reg_lambda": [NOT_NEGATIVE],
        "extra_trees": ["boolean", None],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "learning_rate": {"low": 0.02, "high": 0.2, "log": True},
            "num_leaves": [4, 8, 16, 32, 64, 128],
            "min_child_samples": [2, 5, 10, 20, 40, 80],
            "subsample": {"low": 0.5, "high": 1.0},
            "colsample_bytree": {"low": 0.2, "high": 1.0},
            "reg_lambda": {"low": 0.01, "high": 30.0, "log": True},
            "extra_trees": [False, True],
        }

    def _grow(
        self, X: Any, coded: np.ndarray, targets: np.ndarray, effort: Effort
    ) -> Iterator[list[Booster]]:
        needs_small = [any(_small_categories_tell(X[:, c], y) for c in coded) for y in targets]
        bins = binning(X, effort.seed, 255) | ({"min_data_in_bin": 1} if any(needs_small) else {})
        # Every label and fold shares these bins, which depend on no label.
        weights = weights_of(effort.context)
        rows = lightgbm.Dataset(X, weight=weights, categorical_feature=coded.tolist(), params=bins)
        rows.construct()
        for y, keeps_small in zip(targets, needs_small, strict=True):
            rows.set_label(y)
            settings = bins | self._settings(y, X, effort.learning_rate)
            settings["cat_smooth"] = 1 if keeps_small else CAT_SMOOTH
            n_rounds = self.n_estimators
            if folds := effort.folds(y):
                # Random thresholds smooth a small table's trees, but blur a sharp rule.
                tries_both = self.extra_trees is None and effort.n_folds > 1 and len(y) < FEW_ROWS
                variants = [settings, settings | {"extra_trees": True}][: 1 + tries_both]
                started = (([watched(v, rows, *fold) for fold in folds], v) for v in variants)
                ended = ((*stopped_early(models, n_rounds), models, v) for models, v in started)
                _, n_rounds, boosters, settings = min(ended, key=lambda found: found[0])
            if not folds or effort.refits(y, folds):
                yield [grown(settings, rows, n_rounds)]
            else:
                yield [LightGBMText.of(booster, n_rounds) for booster in boosters]

    def _settings(self, y: np.ndarray, X: Any, learning_rate: float) -> Settings:
        counts, is_sparse = np.bincount(y), sparse.issparse(X)
        # The rows outside the largest class are what there is to learn from.
        telling = (len(y) - counts.max()) / (len(counts) - 1)
        leaf_rows = int(np.clip(telling / 15, 2, 10 if is_sparse else 40))
        leaves = int(np.clip(np.sqrt(telling) / 2, 6, 16 if is_sparse else 50))
        # Of two or three columns, a share is too few to learn how they interact.
        columns = 1.0 if is_sparse or X.shape[1] <= 3 else 0.7
        objective = {"objective": "multiclass", "num_class": len(counts)}
        return {
            **(objective if len(counts) > 2 else {"objective": "binary"}),
            "learning_rate": learning_rate,
            "num_leaves": self.num_leaves or leaves,
            "min_data_in_leaf": self.min_child_samples or leaf_rows,
            "min_data_per_group": int(np.clip(len(y) / 50, 2, 100)),
            "bagging_fraction": self.subsample if len(y) * self.subsample >= 10 else 1.0,
            "bagging_freq": 1,
            "feature_fraction": self.colsample_bytree or columns,
            "lambda_l2": self.reg_lambda,
            # A rare class has little curvature, and a whole Newton step would overshoot.
            "max_delta_step": 5.0,
            "extra_trees": bool(self.extra_trees),
            "deterministic": True,
            # Left open, it is settled by a race against the clock. Sparse rows are quickest whole.
            "force_row_wise" if is_sparse else "force_col_wise": True,
        }


class LightGBMClassifier(LightGBM, ClassBoosting):
    """LightGBM, with at most `n_estimators` rounds, and the parameters of `LGBMClassifier`.

    Those left as None follow the data: small tables and rare classes get fewer and smaller
    leaves, and large problems a higher learning rate. A small table is tried with and without
    `extra_trees`. Categories of few rows are split on where a chi-squared test shows that they tell
    the class.

    With `folds` of 2 or more, a model is grown on each fold's training rows, all stop at the round
    of the least held-out log loss, and their probabilities are averaged. With 1, some rows are held
    out to find that round. With 0, every round is kept. None is 5, or 1 for a large problem.
    In time order the folds only find the round, and one model is then grown on all rows.
    """


class MultiLabelLightGBMClassifier(LightGBM, LabelBoosting):
    """A `LightGBMClassifier` for each label, which has its own leaves and number of rounds."""


def _small_categories_tell(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether the class depends on the category, among the rows of a column's small categories."""
    places = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1
    is_small = (np.bincount(places)[places] <= SMALL_CATEGORY) & (places > 0)
    if not is_small.any():
        return False
    return bool(
        chi2_contingency(crosstab(places[is_small], y[is_small]).count).pvalue < SIGNIFICANCE
    )


def binning(X: Any, seed: int, most_bins: int) -> Settings:
    return {
        **ONE_QUIET_THREAD,
        "seed": seed,
        "max_bin": SPARSE_BINS if sparse.issparse(X) else most_bins,
        "min_data_in_bin": 3 if X.shape[0] > 100 else 1,
        "feature_pre_filter": False,  # it would depend on the label's size of leaf
    }


def grown(settings: Settings, rows: lightgbm.Dataset, n_rounds: int) -> LightGBMText:
    booster = lightgbm.Booster(settings, rows)
    for _ in range(n_rounds):
        booster.update()
    return LightGBMText.of(booster, n_rounds)


def watched(
    settings: Settings, rows: lightgbm.Dataset, train: np.ndarray, held: np.ndarray
) -> lightgbm.Booster:
    booster = lightgbm.Booster(settings, training := rows.subset(train.tolist()))
    held_out = rows.subset(held.tolist()).construct()
    held_out.reference = training
    return booster.add_valid(held_out, "held out")


def stopped_early(
    boosters: list[lightgbm.Booster], most: int, patience: float = PATIENCE
) -> tuple[float, int]:
    """Grow the `watched` boosters in step. Their least summed loss, and its round."""
    losses: dict[int, float] = {}
    mark, marked = np.inf, 0
    for done in range(1, most + 1):
        for booster in boosters:
            booster.update()
        if done in (1, most) or done % ROUNDS_BETWEEN_CHECKS == 0:
            losses[done] = sum(booster.eval_valid()[0][2] for booster in boosters)
            if losses[done] < mark - LEAST_GAIN * losses[1]:
                mark, marked = losses[done], done
            elif done - marked >= patience / boosters[0].params["learning_rate"]:
                break
    best = min(losses, key=losses.__getitem__)
    return losses[best], best
