"""Whether a loaded model's description, encoder and estimator belong together."""

import warnings
from typing import Any

import numpy as np

from chainforest.data import Encoder
from chainforest.data.columns.encoding.plain import text_columns
from chainforest.models.file.description import Description, DescriptionError
from chainforest.models.file.trust import is_ensemble, is_ours

NO_CATEGORY = np.iinfo(np.int32).max  # the encoder's code for a column that stays all zero


def check_agreement(described: Description, encoder: Encoder, estimator: Any) -> None:
    members = estimator.members if is_ensemble(estimator) else []
    if {member.form for member in members} != set(described.member_forms):
        raise DescriptionError("'member_forms' are not those of the estimator's members")
    _check_features(encoder)
    cells = np.zeros((1, len(encoder.features)), np.float32)
    cells[:, list(text_columns(encoder.features))] = np.nan
    row = encoder.transform(cells)
    for member in members:
        _check_estimator(described, member.estimator, row[member.form].copy())
    if all(is_ours(member.estimator) for member in members):
        _check_estimator(described, estimator, row)


def _check_estimator(described: Description, estimator: Any, row: Any) -> None:
    is_table = len(row.shape) == 2  # and not one text
    if is_table and (width := getattr(estimator, "n_features_in_", row.shape[1])) != row.shape[1]:
        raise DescriptionError(
            f"'features' gives {row.shape[1]} columns, but the estimator takes {width}"
        )
    _check_labels(described, estimator, _predicted_shape(estimator, row))


def _check_features(encoder: Encoder) -> None:
    plain = encoder.plain_
    if len(encoder.features) != len(plain.fill_):
        raise DescriptionError(
            f"'features' has {len(encoder.features)} entries, but the encoder has "
            f"{len(plain.fill_)}"
        )
    highest = np.full(len(encoder.features), -1)
    codes = np.where(plain.codes_ == NO_CATEGORY, 0, plain.codes_)
    np.maximum.at(highest, plain.sources_, codes)
    np.maximum.at(highest, plain.paired_, plain.pairs_.max(axis=1))
    is_coded = highest >= 0
    is_coded[plain.paired_] = True
    sizes = np.array([len(feature.categories or ()) for feature in encoder.features])
    if len(wrong := np.flatnonzero((highest >= sizes) | ((sizes > 2) & ~is_coded))):
        name = encoder.features[wrong[0]].name
        raise DescriptionError(f"'features' and the encoder differ on the categories of '{name}'")


def _predicted_shape(estimator: Any, row: Any) -> tuple[int, ...] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.shape(estimator.predict(row))[1:]
    except ImportError:
        raise
    except Exception:
        if is_ours(estimator):
            raise
        return None  # a user's estimator may refuse a row that is made up


def _check_labels(described: Description, estimator: Any, shape: tuple[int, ...] | None) -> None:
    classes = getattr(estimator, "classes_", None)
    count = None if classes is None else len(classes)
    if described.kind == "multi-class":
        has_classes_per_label = classes is not None and np.ndim(next(iter(classes))) > 0
        is_other_kind = shape not in (None, (), (1,)) or has_classes_per_label
    elif shape or len(described.labels) > 1:
        is_other_kind, count = shape == (), shape[0] if shape else None
    else:  # scikit-learn takes a single label for a class, of 0 and 1
        is_other_kind, count = (count or 0) > 2, None
    if is_other_kind:
        raise DescriptionError(f"'kind' is {described.kind}, but the estimator is not")
    if count not in (None, len(described.labels)):
        raise DescriptionError(
            f"'labels' has {len(described.labels)} names, but the estimator has {count}"
        )
