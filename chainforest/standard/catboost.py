"""`catboost`: boosted symmetric trees. It needs the extra of that name."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from chainforest.core.context import weights_of
from chainforest.portable.parameters import NOT_NEGATIVE, Constraints, Interval
from chainforest.portable.prior import Prior
from chainforest.standard.boosting import Booster, Boosting, ClassBoosting, Effort, LabelBoosting
from chainforest.standard.catboost_file import CatBoostFile, pool

RATE_FACTOR = 2  # symmetric trees learn less in a round than LightGBM's
PATIENCE = 4.0  # rounds without a gain, times the learning rate


@dataclass(eq=False, repr=False)
class _CatBoost(Boosting):
    n_estimators: int = 1000
    _: KW_ONLY
    learning_rate: float | None = None
    max_depth: int | None = None
    l2_leaf_reg: float = 3.0
    random_strength: float = 1.0
    folds: int | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **Boosting._parameter_constraints,
        "max_depth": [Interval(Integral, 1, 16, closed="both"), None],
        "l2_leaf_reg": [NOT_NEGATIVE],
        "random_strength": [NOT_NEGATIVE],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "learning_rate": {"low": 0.03, "high": 0.3, "log": True},
            "max_depth": [3, 4, 5, 6, 7, 8],
            "l2_leaf_reg": {"low": 0.3, "high": 30.0, "log": True},
            "random_strength": {"low": 0.1, "high": 10.0, "log": True},
        }

    def _grow(
        self, X: Any, coded: np.ndarray, targets: np.ndarray, effort: Effort
    ) -> Iterator[list[Booster]]:
        rate = self.learning_rate or RATE_FACTOR * effort.learning_rate
        settings = {
            "iterations": self.n_estimators,
            "learning_rate": rate,
            "depth": self.max_depth or (3 if sparse.issparse(X) else 6),
            "l2_leaf_reg": self.l2_leaf_reg,
            "random_strength": self.random_strength,
            "border_count": 15 if sparse.issparse(X) else 128,
            "rsm": 0.1 if sparse.issparse(X) and X.shape[1] > 100 else 1.0,
            "boosting_type": "Plain",
            "random_seed": effort.seed,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
        if (weights := weights_of(effort.context)) is not None:
            settings["bootstrap_type"] = "Bayesian"  # the default can draw too few of light rows
        for y in targets:
            rows, folds = pool(X, coded, y, weights), effort.folds(y)
            chosen = settings | {"loss_function": "MultiClass" if y.max() > 1 else "Logloss"}
            stopping = {"early_stopping_rounds": int(np.ceil(PATIENCE / rate))}
            models = [
                _fitted(chosen | stopping, rows.slice(train), rows.slice(held))
                for train, held in folds
            ]
            models = [model for model in models if model]
            if models and effort.refits(y, folds):
                chosen["iterations"] = round(np.mean([model.tree_count_ for model in models]))
                models = []
            if not models and (whole := _fitted(chosen, rows)):
                models = [whole]
            shares = Prior(np.unique(y), np.bincount(y, weights) / len(y))
            yield [CatBoostFile.of(model, coded) for model in models] or [shares]


class CatBoostClassifier(_CatBoost, ClassBoosting):
    """CatBoost, with at most `n_estimators` rounds and its own parameters.

    `folds` and `learning_rate` follow the data as in `LightGBMClassifier`, but each fold's model
    stops by its own held-out rows. `max_depth` is 6, or 3 on sparse data, where deeper trees take
    many times as long.
    """


class MultiLabelCatBoostClassifier(_CatBoost, LabelBoosting):
    """A `CatBoostClassifier` for each label."""


def _fitted(settings: dict[str, Any], rows: Any, held_out: Any = None) -> Any:
    """None if no column varies in `rows`, which CatBoost refuses."""
    import catboost

    try:
        return catboost.CatBoost(settings).fit(rows, eval_set=held_out)
    except catboost.CatBoostError as error:
        if "features are either constant or ignored" in str(error):
            return None
        raise
