"""Putting a model together from its fitted parts, for `fit` and `export`."""

import pkgutil
import warnings
from collections.abc import Sequence
from typing import Any

from chainforest.data import Dataset, Encoder
from chainforest.data.columns.encoding.rare_categories import (
    with_placeholders,
    without_rare_categories,
)
from chainforest.data.dataset import embedding_on_cpu
from chainforest.ensemble.classes import ClassCombination
from chainforest.ensemble.labels import LabelCombination
from chainforest.ensemble.model import Ensemble, Member
from chainforest.errors import InputError
from chainforest.models.file.skops_io import skops_io
from chainforest.models.model import Model
from chainforest.models.ranges import Ranges
from chainforest.models.summaries import Summaries
from chainforest.models.trained_rows import row_digests
from chainforest.portable.packing import unpacked


class VerdictWarning(UserWarning):
    """The model learned nothing, or its score is in doubt."""


def assembled(
    method: str,
    data: Dataset,
    encoder: Encoder,
    members: Sequence[Member],
    combination: bytes | None,
    refuses_gpu: bool,
) -> Model:
    """An ensemble if it has a packed `combination`, and otherwise the one member's model.

    `encoder` has learned the members' forms, and perhaps others, from all of `data`.
    """
    forms = tuple(dict.fromkeys(member.form for member in members))
    encoder = encoder.with_features(
        embedding_on_cpu(encoder.features) if refuses_gpu else encoder.features
    )
    encoder.forms, encoder.form = forms, forms if combination else forms[0]
    if combination is None:
        return model_of(method, data, encoder, members[0].estimator)
    is_multi_label = data.kind == "multi-label"
    learned = unpacked(LabelCombination if is_multi_label else ClassCombination, combination)
    ensemble = Ensemble(list(members), learned, len(data.labels), is_multi_label)
    return model_of(method, data, encoder, ensemble)


def model_of(method: str, data: Dataset, encoder: Encoder, estimator: Any) -> Model:
    """The model of an encoder and an estimator that were fitted on all of `data`."""
    return Model(
        method,
        data.kind,
        data.labels,
        data.target,
        encoder.with_features(with_placeholders(encoder.features, data.X)),
        estimator,
        data.conventions,
        # As the model will read those rows, since it cannot know their rare categories.
        trained_rows=row_digests(without_rare_categories(data.X, data.features), data.features),
        ranges=Ranges.learn(data.X, data.features, data.conventions),
        summaries=Summaries.learn(data),
    )


def weighting(data: Dataset) -> dict[str, Any]:
    """What a model records of its rows' weights, for `fit --like` and `evaluate`."""
    return {"weights": data.weights_column, "is_weighted": data.weights is not None}


def raw_notes(model: Model) -> list[str]:
    """Other models hold no category of one row, and no text."""
    note = (
        "Note: the model has a pipeline that learned from raw values, so it may hold training "
        "values, such as rare categories and words. Share it as you would the data."
    )
    return [note] if model.encoder.takes_raw else []


def check_names(estimator: Any, title: str) -> None:
    """A model holds no code, only the names by which loading finds its functions and classes."""
    try:
        names = skops_io.get_untrusted_types(data=skops_io.dumps(estimator))
    except Exception as error:  # a user's estimator can hold anything
        raise InputError(f"{title} cannot be saved without pickle: {error}") from None
    for name in names:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError):
            raise InputError(
                f"{title} cannot be saved: a model names its code, and {name} cannot be imported. "
                "Define it with def or class at the top level of a module."
            ) from None
    if in_script := [name.partition(".")[2] for name in names if name.startswith("__main__.")]:
        warnings.warn(
            f"The model will load only in a program that defines {', '.join(in_script)}. To load "
            "it elsewhere, import that code from a module.",
            stacklevel=5,
        )
