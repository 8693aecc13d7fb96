"""The form of input that a method gets, and what users' estimators are known to need."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_selector
from sklearn.utils import InputTags, get_tags

from chainforest.data import Dataset
from chainforest.data.columns.encoding.raw import RAW_FORMS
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
    method: Method, estimator: Any, asked: str | None, has_text: bool, has_raw: bool = True
) -> str:
    """Raises `ValueError` for an estimator that no form suits. Older runs had no raw form."""
    vectorizers = [part for part in _parts(estimator) if _is_among(part, VECTORIZERS)]
    if asked == "raw" or (has_raw and not asked and (vectorizers or _picks_columns(estimator))):
        return _raw_form(estimator)
    if vectorizers and asked and asked not in RAW_FORMS:
        raise ValueError(
            f'its {type(vectorizers[0]).__name__} needs raw text, but input = "{asked}" gives '
            "text as numbers. Remove that setting or that step"
        )
    if asked:
        return asked
    if not has_text:
        return method.input
    # The dense forms of a text have negative values.
    if _tags(estimator).sparse and any(_tags(part).positive_only for part in _parts(estimator)):
        return "words"
    if any(_tags(step).positive_only for step in first_steps(estimator)):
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


def is_column_transformer(estimator: Any) -> bool:
    return _is_among(estimator, {"ColumnTransformer"})


def list_columns(estimator: Any) -> None:
    """In place of each pandas Index, as from `select_dtypes().columns`, which cannot be saved."""
    for part in filter(is_column_transformer, _parts(estimator)):
        part.transformers = [
            (name, step, asked.tolist() if isinstance(asked, pd.Index | pd.Series) else asked)
            for name, step, asked in part.transformers
        ]


def has_unscaled_columns(data: Dataset) -> bool:
    """Whether some quantity's spread is far from 1. Sparse data is words or counts, and is left."""
    if sparse.issparse(data.X):
        return False
    quantities = [place for place, feature in enumerate(data.features) if not feature.categories]
    sample = data.X[:: max(1, len(data.X) // SAMPLE_ROWS)][:, quantities].astype(np.float64)
    columns = np.ma.masked_invalid(sample)
    is_flag = np.isin(columns.filled(0), (0, 1)).all(axis=0)
    spreads = columns.std(axis=0).filled(0)[~is_flag]
    return bool(((spreads > 2) | ((spreads > 0) & (spreads < 0.5))).any())


def _picks_columns(estimator: Any) -> bool:
    """Whether it starts with a `ColumnTransformer`, or has a later one that needs names."""
    pickers = filter(is_column_transformer, _parts(estimator))
    asked = (
        one
        for picker in pickers
        for *_, columns in picker.transformers
        for one in np.ravel(columns)
    )
    has_names = any(isinstance(one, str | make_column_selector) for one in asked)
    return has_names or any(map(is_column_transformer, first_steps(estimator)))


def _raw_form(estimator: Any) -> str:
    steps = first_steps(estimator)
    if not any(_is_among(step, VECTORIZERS) for step in steps):
        return "raw"
    if any(map(is_column_transformer, steps)):
        raise ValueError(
            "its vectorizer takes one text and its ColumnTransformer a table, but both get the "
            "same input. Put the vectorizer in a ColumnTransformer too"
        )
    return "raw-text"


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


def first_steps(estimator: Any) -> list[Any]:
    """The parts that get the input as it comes."""
    if steps := getattr(estimator, "steps", None):
        return first_steps(next((s for _, s in steps if s not in (None, "passthrough")), None))
    inner = _inner(estimator) + [part for _, part in getattr(estimator, "transformer_list", ())]
    return [estimator, *(step for part in inner for step in first_steps(part))]


def _tags(estimator: Any) -> InputTags:
    try:
        return get_tags(estimator).input_tags
    except (AttributeError, TypeError):  # a user's estimator, or a part of it, may have no tags
        return InputTags()
