"""encoder.npz: what the encoder has learned, as plain arrays, checked against the description."""

import io
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from chainforest.data import ENCODING_REVISION, FORMS, Encoder, Feature, TextFeature
from chainforest.data.columns.encoding.constants import Constants
from chainforest.data.columns.encoding.encoder import Encoders
from chainforest.data.columns.encoding.frames import FrameColumns
from chainforest.data.columns.encoding.later_dates import STAND_INS, LaterDates
from chainforest.data.columns.encoding.ngrams import Ngrams
from chainforest.data.columns.encoding.plain import PlainColumns, text_columns
from chainforest.data.columns.encoding.reductions import Projection, Selection
from chainforest.data.columns.encoding.scaling import Scaling
from chainforest.data.dataset import EmbeddedFeature, embedder_of
from chainforest.models.file.description import Description, DescriptionError
from chainforest.portable.tails import LEVELS, Tails

ENCODER = "encoder.npz"


def without_texts(features: tuple[Feature, ...]) -> tuple[Feature, ...]:
    return tuple(TextFeature(f.name, ()) if isinstance(f, TextFeature) else f for f in features)


def encoder_fields(encoder: Encoder | Encoders) -> dict[str, Any]:
    """The encoder's part of model.json. It holds no training text."""
    forms: dict[str, Any] = (
        {"form": encoder.form}
        if isinstance(encoder, Encoder)
        else {"member_forms": [*encoder.by_form]}
    )
    embedder = embedder_of(encoder.features)
    return {
        "features": without_texts(encoder.features),
        "text_columns": text_columns(encoder.features),
        "embeddings": embedder and embedder._asdict(),
        **forms,
        "encoding_revision": ENCODING_REVISION,
    }


def encoder_files(encoder: Encoder | Encoders) -> dict[str, bytes]:
    if isinstance(encoder, Encoder):
        return {ENCODER: _encoder_bytes(encoder)}
    return {_file_of(form): _encoder_bytes(own) for form, own in encoder.by_form.items()}


def encoder_names(described: Mapping[str, Any]) -> list[str]:
    """The files that model.json calls for, before it has been checked."""
    forms = described.get("member_forms")
    known = [_file_of(form) for form in FORMS if isinstance(forms, list) and form in forms]
    return known or [ENCODER]


def read_encoders(described: Description, files: Mapping[str, bytes]) -> Encoder | Encoders:
    if not (forms := described.member_forms):
        return _read_encoder(described, described.form, files[ENCODER])
    return Encoders(_read_encoder(described, form, files[_file_of(form)]) for form in forms)


def _file_of(form: str) -> str:
    return f"encoder-{form}.npz"


def _encoder_bytes(encoder: Encoder) -> bytes:
    names = ("constants", "dates", "frame", "tails", "scaling")
    steps = {name: getattr(encoder, f"{name}_") for name in names}
    for name in ("ngrams", "selections", "projections"):
        steps |= {f"{name}.{column}": own for column, own in getattr(encoder, f"{name}_").items()}
    arrays = {name: getattr(encoder.plain_, name) for name in PlainColumns.ARRAYS}
    for name, step in steps.items():
        if step is not None:
            arrays |= {f"{name}.{field.name}": getattr(step, field.name) for field in fields(step)}
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def _read_encoder(described: Description, form: str, content: bytes) -> Encoder:
    features = [Feature(*feature) for feature in described.features]
    for column in described.text_columns:
        if column >= len(features) or features[column].categories != ():
            raise DescriptionError("'text_columns' and 'features' differ on which are text")
        text, embedder = TextFeature(*features[column]), described.embeddings
        features[column] = EmbeddedFeature.of(text, embedder) if embedder else text
    encoder = Encoder(features, form)
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        arrays = dict(file)
    encoder.plain_ = PlainColumns()
    for name in PlainColumns.ARRAYS:
        setattr(encoder.plain_, name, arrays.pop(name))
    for column in text_columns(features):
        encoder.ngrams_[column] = _taken(arrays, f"ngrams.{column}", Ngrams)
        if form != "sparse":
            encoder.selections_[column] = _taken(arrays, f"selections.{column}", Selection)
        if form not in ("sparse", "words"):
            encoder.projections_[column] = _taken(arrays, f"projections.{column}", Projection)
    if form == "frame" and "frame.sources" in arrays:  # a sparse data set has none
        encoder.frame_ = _taken(arrays, "frame", FrameColumns)
    if form == "scaled" or (form == "sparse" and encoder.ngrams_):
        encoder.scaling_ = _taken(arrays, "scaling", Scaling)
    if "constants.columns" in arrays:  # from encoding revision 3
        encoder.constants_ = _taken(arrays, "constants", Constants)
        encoder.dates_ = _taken(arrays, "dates", LaterDates)
        encoder.tails_ = _taken(arrays, "tails", Tails) if encoder.scaling_ else None
    if arrays:
        raise DescriptionError(f"'form' and 'text_columns' leave the encoder's {min(arrays)} over")
    _check_contents(encoder)
    return encoder


def _taken(arrays: dict[str, np.ndarray], name: str, step: Any) -> Any:
    if any(f"{name}.{field.name}" not in arrays for field in fields(step)):
        raise DescriptionError(f"'form' and 'text_columns' need {name}, which the encoder lacks")
    own = {field.name: arrays.pop(f"{name}.{field.name}") for field in fields(step)}
    _require(step is Constants or all(np.isfinite(array).all() for array in own.values()), name)
    return step(**own)


def _check_contents(encoder: Encoder) -> None:
    """Widths that are wrong show when a row is encoded. These faults would wait for some value."""
    for column, ngrams in encoder.ngrams_.items():
        sizes, count = ngrams.sizes, len(ngrams.vocabulary)
        fits = sizes.shape == (2,) and sizes.min() >= 0 and sizes.sum() == count
        _require(fits and ngrams.idf.shape == (count,) and (ngrams.idf >= 1).all(), "vocabulary")
        if selection := encoder.selections_.get(column):
            _require(np.isin(selection.columns, np.arange(ngrams.width)).all(), "choice of n-grams")
    if frame := encoder.frame_:
        most = max(len(feature.categories or ()) for feature in encoder.features)
        _require(((frame.codes >= 0) & (frame.codes < most)).all(), "categories")
    if constants := encoder.constants_:
        _require(
            constants.columns.shape == constants.values.shape == constants.others.shape,
            "list of constants",
        )
    if dates := encoder.dates_:
        is_even = dates.stand_ins.shape == (len(dates.steady), *STAND_INS)
        _require(
            is_even and np.isin(dates.steady, range(len(dates.columns))).all(), "list of dates"
        )
    if tails := encoder.tails_:
        is_even = tails.knots.shape == (len(tails.skewed), len(LEVELS))
        _require(is_even and (tails.low <= tails.high).all(), "scaling")
    if encoder.scaling_:
        _require((encoder.scaling_.scale > 0).all(), "scaling")


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"the encoder's {part} is not valid")
