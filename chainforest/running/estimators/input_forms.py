"""The form of input that a method gets, and what users' estimators are known to need."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import InputTags, get_tags

from chainforest.data import Dataset
from chainforest.methods import Method

SCALE_SENSITIVE = {
    *("SVC", "NuSVC", "LinearSVC", "GaussianProcessClassifier", "MLPClassifier"),
    *("KNeighborsClassifier", "RadiusNeighborsClassifier", "NearestCentroid"),
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
    *("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier"),
    *("LabelPropagation", "LabelSpreading"),
}
VECTORIZERS = {"CountVectorizer", "TfidfVectorizer", "HashingVectorizer"}
SAMPLE_ROWS = 2000


def choose_form(
    method: Method, estimator: Any, asked: str | None, is_object: bool, has_text: bool
) -> str:
    """Raises `ValueError` for an estimator that no form suits."""
    if has_text or is_object:
        _refuse_vectorizer(estimator)
    if asked:
        return asked
    if is_object and picks_columns(estimator):
        return "frame"
    if not has_text:
        return method.input
    # The dense forms of a text have negative values.
    if _tags(estimator).sparse and any(_tags(part).positive_only for part in _parts(estimator)):
        return "words"
    if any(_tags(step).positive_only for step in _first_steps(estimator)):
        raise ValueError(
            "it takes neither negative values nor sparse input, and a text gives one or the other. "
            "Put it in a pipeline after MinMaxScaler(clip=True)"
        )
    return method.text_input or method.input


def is_scale_sensitive(estimator: Any) -> bool:
    """Looks inside wrappers. A pipeline with earlier steps has seen to its own input."""
    if steps := getattr(estimator, "steps", None):
        return len(steps) == 1 and is_scale_sensitive(steps[0][1])
    return _is_among(estimator, SCALE_SENSITIVE) or any(map(is_scale_sensitive, _inner(estimator)))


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


def _refuse_vectorizer(estimator: Any) -> None:
    for part in _parts(estimator):
        if _is_among(part, VECTORIZERS):
            raise ValueError(
                f"its {type(part).__name__} needs raw text, but every method gets text as numbers. "
                'Remove that step, and give the entry input = "sparse" for the TF-IDF of words '
                "and characters"
            )


def _is_among(estimator: Any, classes: set[str]) -> bool:
    bases = type(estimator).__mro__
    return any(base.__name__ in classes and "sklearn" in base.__module__ for base in bases)


def _inner(estimator: Any) -> list[Any]:
    """The estimators to which a wrapper hands its input."""
    inner = [part for _, part in getattr(estimator, "estimators", None) or ()]
    return inner + [part for part in [getattr(estimator, "estimator", None)] if part is not None]


def _parts(estimator: Any) -> list[Any]:
    """It, and every estimator inside it."""
    return [
        estimator,
        *(value for value in estimator.get_params().values() if hasattr(value, "fit")),
    ]


def _first_steps(estimator: Any) -> list[Any]:
    """The parts that get the input as it comes."""
    if steps := getattr(estimator, "steps", None):
        return _first_steps(steps[0][1])
    return [estimator, *(step for inner in _inner(estimator) for step in _first_steps(inner))]


def _tags(estimator: Any) -> InputTags:
    try:
        return get_tags(estimator).input_tags
    except (AttributeError, TypeError):  # a user's estimator, or a part of it, may have no tags
        return InputTags()
