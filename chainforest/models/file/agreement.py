"""Whether a loaded model's description, encoder and estimator belong together."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from chainforest.data import Encoder
from chainforest.data.columns.encoding.encoder import Encoders
from chainforest.data.columns.encoding.plain import text_columns
from chainforest.models.file.description import DescriptionError
from chainforest.models.file.trust import is_ensemble, is_ours
from chainforest.models.model import Model

NO_CATEGORY = np.iinfo(np.int32).max  # the encoder's code for a column that stays all zero


def check_agreement(model: Model) -> None:
    if isinstance(model.encoder, Encoders) or is_ensemble(model.estimator):
        _check_ensemble(model)
        return
    _check_features(model.encoder)
    row = _blank_row(model.encoder)
    if (width := getattr(model.estimator, "n_features_in_", row.shape[1])) != row.shape[1]:
        raise DescriptionError(
            f"'features' gives {row.shape[1]} columns, but the estimator takes {width}"
        )
    _check_labels(model, _predicted_shape(model, row))


def _check_ensemble(model: Model) -> None:
    ensemble, encoders = model.estimator, getattr(model.encoder, "by_form", {})
    if not is_ensemble(ensemble) or {m.form for m in ensemble.members} != {*encoders}:
        raise DescriptionError("'member_forms' are not those of the estimator's members")
    for member in ensemble.members:
        check_agreement(replace(model, encoder=encoders[member.form], estimator=member.estimator))
    if all(is_ours(member.estimator) for member in ensemble.members):
        _check_labels(model, _predicted_shape(model, _blank_row(model.encoder)))


def _blank_row(encoder: Encoder | Encoders) -> Any:
    cells = np.zeros((1, len(encoder.features)), np.float32)
    cells[:, list(text_columns(encoder.features))] = np.nan
    return encoder.transform(cells)


def _check_features(encoder: Encoder) -> None:
    if len(encoder.features) != len(encoder.fill_):
        raise DescriptionError(
            f"'features' has {len(encoder.features)} entries, but the encoder has "
            f"{len(encoder.fill_)}"
        )
    highest = np.full(len(encoder.features), -1)
    codes = np.where(encoder.codes_ == NO_CATEGORY, 0, encoder.codes_)
    np.maximum.at(highest, encoder.sources_, codes)
    np.maximum.at(highest, encoder.paired_, encoder.pairs_.max(axis=1))
    is_coded = highest >= 0
    is_coded[encoder.paired_] = True
    sizes = np.array([len(feature.categories or ()) for feature in encoder.features])
    if len(wrong := np.flatnonzero((highest >= sizes) | ((sizes > 2) & ~is_coded))):
        name = encoder.features[wrong[0]].name
        raise DescriptionError(f"'features' and the encoder differ on the categories of '{name}'")


def _predicted_shape(model: Model, row: Any) -> tuple[int, ...] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.shape(model.estimator.predict(row))[1:]
    except ImportError:
        raise
    except Exception:
        if is_ours(model.estimator):
            raise
        return None  # a user's estimator may refuse a row that is made up


def _check_labels(model: Model, shape: tuple[int, ...] | None) -> None:
    classes = getattr(model.estimator, "classes_", None)
    count = None if classes is None else len(classes)
    if model.kind == "multi-class":
        has_classes_per_label = classes is not None and np.ndim(next(iter(classes))) > 0
        is_other_kind = shape not in (None, (), (1,)) or has_classes_per_label
    elif shape or len(model.labels) > 1:
        is_other_kind, count = shape == (), shape[0] if shape else None
    else:  # scikit-learn takes a single label for a class, of 0 and 1
        is_other_kind, count = (count or 0) > 2, None
    if is_other_kind:
        raise DescriptionError(f"'kind' is {model.kind}, but the estimator is not")
    if count not in (None, len(model.labels)):
        raise DescriptionError(
            f"'labels' has {len(model.labels)} names, but the estimator has {count}"
        )
