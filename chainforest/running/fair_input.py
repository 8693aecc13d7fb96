"""Users' estimators that are known to need scaled columns, or to pick columns themselves."""

from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Dataset

SCALE_SENSITIVE = {
    *("SVC", "NuSVC", "LinearSVC", "GaussianProcessClassifier", "MLPClassifier"),
    *("KNeighborsClassifier", "RadiusNeighborsClassifier", "NearestCentroid"),
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
    *("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier"),
    *("LabelPropagation", "LabelSpreading"),
}
SAMPLE_ROWS = 2000


def is_scale_sensitive(estimator: Any) -> bool:
    """Looks inside wrappers. A pipeline with earlier steps has seen to its own input."""
    if steps := getattr(estimator, "steps", None):
        return len(steps) == 1 and is_scale_sensitive(steps[0][1])
    names = {base.__name__ for base in type(estimator).__mro__ if "sklearn" in base.__module__}
    inner = [own for _, own in getattr(estimator, "estimators", None) or ()]
    inner += [own for own in [getattr(estimator, "estimator", None)] if own is not None]
    return bool(names & SCALE_SENSITIVE) or any(map(is_scale_sensitive, inner))


def picks_columns(estimator: Any) -> bool:
    """Whether it starts with a `ColumnTransformer`, which one-hot columns would mislead."""
    if steps := getattr(estimator, "steps", None):
        return picks_columns(steps[0][1])
    if (inner := getattr(estimator, "estimator", None)) is not None:
        return picks_columns(inner)
    return any(base.__name__ == "ColumnTransformer" for base in type(estimator).__mro__)


def has_raw_columns(data: Dataset) -> bool:
    """Whether some quantity's spread is far from 1. Sparse data is words or counts, and is left."""
    if sparse.issparse(data.X):
        return False
    quantities = [place for place, feature in enumerate(data.features) if not feature.categories]
    sample = data.X[:: max(1, len(data.X) // SAMPLE_ROWS)][:, quantities].astype(np.float64)
    columns = np.ma.masked_invalid(sample)
    is_flag = np.isin(columns.filled(0), (0, 1)).all(axis=0)
    spreads = columns.std(axis=0).filled(0)[~is_flag]
    return bool(((spreads > 2) | ((spreads > 0) & (spreads < 0.5))).any())
