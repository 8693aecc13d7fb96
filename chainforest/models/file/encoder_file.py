"""encoder.npz: what the encoder has learned, as plain arrays, checked against the description."""

import io
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from chainforest.data import ENCODING_REVISION, FORMS, Encoder, Feature, TextFeature
from chainforest.data.columns.encoding.constants import Constants
from chainforest.data.columns.encoding.encoder import is_scaled
from chainforest.data.columns.encoding.frames import FrameColumns
from chainforest.data.columns.encoding.later_dates import STAND_INS, LaterDates
from chainforest.data.columns.encoding.ngrams import Ngrams
from chainforest.data.columns.encoding.plain import PlainColumns, text_columns, without_texts
from chainforest.data.columns.encoding.raw import RAW_FORMS, RawFeature
from chainforest.data.columns.encoding.reductions import Projection, Selection
from chainforest.data.columns.encoding.scaling import Scaling
from chainforest.data.dataset import EmbeddedFeature, embedder_of
from chainforest.generated.columns import GeneratedColumns
from chainforest.generated.lookup import Lookup
from chainforest.models.file.description import Description, DescriptionError
from chainforest.portable.packing import arrays_of
from chainforest.portable.tails import LEVELS, Tails

ENCODER_FILES = ("encoder.npz", *(f"encoder-{form}.npz" for form in FORMS + RAW_FORMS))


def encoder_fields(encoder: Encoder) -> dict[str, Any]:
    """The encoder's part of model.json. It holds no training text."""
    embedder = embedder_of(encoder.features)
    raw = [feature.column._asdict() for feature in encoder.raw]
    return {
        "features": without_texts(encoder.features),
        "text_columns": text_columns(encoder.features),
        "embeddings": embedder and embedder._asdict(),
        "form" if isinstance(encoder.form, str) else "member_forms": encoder.form,
        "encoding_revision": ENCODING_REVISION,
        **({"raw_columns": raw} if raw else {}),
    }


def encoder_files(encoder: Encoder) -> dict[str, bytes]:
    return {name: _encoder_bytes(encoder, form) for form, name in _names(encoder).items()}


def read_encoder(described: Description, files: Mapping[str, bytes]) -> Encoder:
    features = [Feature(*feature) for feature in described.features]
    for column in described.text_columns:
        if column >= len(features) or features[column].categories != ():
            raise DescriptionError("'text_columns' and 'features' differ on which are text")
        text, embedder = TextFeature(*features[column]), described.embeddings
        features[column] = EmbeddedFeature.of(text, embedder) if embedder else text
    if not all(0 <= column.source < len(features) for column in described.raw_columns):
        raise DescriptionError("'raw_columns' has one that 'features' lacks")
    features += map(RawFeature.of, described.raw_columns)
    encoder = Encoder(features, described.member_forms or described.form)
    for form, name in _names(encoder).items():
        if name not in files:
            raise DescriptionError(f"'form' and 'member_forms' need {name}, which the model lacks")
        with np.load(io.BytesIO(files[name]), allow_pickle=False) as file:
            _read_form(encoder, form, dict(file))
    _check_contents(encoder)
    return encoder


def _names(encoder: Encoder) -> dict[str, str]:
    """Each form's file. It has all that the form needs, so an ensemble's files overlap."""
    if isinstance(encoder.form, str):
        return {encoder.form: "encoder.npz"}
    return {form: f"encoder-{form}.npz" for form in encoder.forms}


def _text_steps(encoder: Encoder, form: str) -> list[tuple[str, dict[int, Any], Any]]:
    """Of each step that `form` takes for a text: its name, its state by column, and its class."""
    if form in RAW_FORMS:
        return []
    ngrams = ("ngrams", encoder.ngrams_, Ngrams)
    if form == "sparse":
        return [ngrams]
    if form == "words":
        return [ngrams, ("selections", encoder.words_, Selection)]
    selections = ("selections", encoder.selections_, Selection)
    return [ngrams, selections, ("projections", encoder.projections_, Projection)]


def _encoder_bytes(encoder: Encoder, form: str) -> bytes:
    steps: dict[str, Any] = {"constants": encoder.constants_, "dates": encoder.dates_}
    if form in ("frame", "generated"):
        steps["frame"] = encoder.frame_
    steps |= {
        "shares": encoder.shares_,
        "generated": encoder.generated_ if form == "generated" else None,
    }
    if form in encoder.scalings_:
        steps |= {"tails": encoder.tails_, "scaling": encoder.scalings_[form]}
    for name, by_column, _ in _text_steps(encoder, form):
        steps |= {f"{name}.{column}": step for column, step in by_column.items()}
    arrays = {name: getattr(encoder.plain_, name) for name in PlainColumns.ARRAYS}
    for name, step in steps.items():
        if step is not None:
            arrays.update(arrays_of(step, f"{name}."))
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def _read_form(encoder: Encoder, form: str, arrays: dict[str, np.ndarray]) -> None:
    for name in PlainColumns.ARRAYS:
        setattr(encoder.plain_, name, arrays.pop(name))
    texts = text_columns(encoder.features)
    for name, by_column, step in _text_steps(encoder, form):
        by_column.update({column: _taken(arrays, f"{name}.{column}", step) for column in texts})
    if form in ("frame", "generated") and "frame.sources" in arrays:  # a sparse data set has none
        encoder.frame_ = _taken(arrays, "frame", FrameColumns)
    if form == "generated" and encoder.frame_ and len(encoder.frame_.sizes):
        encoder.generated_ = _taken(arrays, "generated", GeneratedColumns)
    if "shares.keys" in arrays:
        encoder.shares_ = _taken(arrays, "shares", Lookup)
    if is_scaled(form, bool(texts)):
        encoder.scalings_[form] = _taken(arrays, "scaling", Scaling)
    if "constants.columns" in arrays:  # from encoding revision 3
        encoder.constants_ = _taken(arrays, "constants", Constants)
        encoder.dates_ = _taken(arrays, "dates", LaterDates)
        if form in encoder.scalings_:
            encoder.tails_ = _taken(arrays, "tails", Tails)
    if arrays:
        raise DescriptionError(f"'form' and 'text_columns' leave the encoder's {min(arrays)} over")


def _taken(arrays: dict[str, np.ndarray], name: str, step: Any) -> Any:
    state = {}
    for field in fields(step):
        if is_dataclass(field.type):
            state[field.name] = _taken(arrays, f"{name}.{field.name}", field.type)
        elif (array := arrays.pop(f"{name}.{field.name}", None)) is not None:
            _require(step is Constants or np.isfinite(array).all(), name)
            state[field.name] = array
        else:
            raise DescriptionError(
                f"'form' and 'text_columns' need {name}, which the encoder lacks"
            )
    return step(**state)


def _check_contents(encoder: Encoder) -> None:
    """Widths that are wrong show when a row is encoded. These faults would wait for some value."""
    for ngrams in encoder.ngrams_.values():
        sizes, count = ngrams.sizes, len(ngrams.vocabulary)
        fits = sizes.shape == (2,) and sizes.min() >= 0 and sizes.sum() == count
        _require(fits and ngrams.idf.shape == (count,) and (ngrams.idf >= 1).all(), "vocabulary")
    for column, selection in [*encoder.selections_.items(), *encoder.words_.items()]:
        known = np.arange(encoder.ngrams_[column].width)
        _require(np.isin(selection.columns, known).all(), "choice of n-grams")
    if frame := encoder.frame_:
        most = max(len(feature.categories or ()) for feature in encoder.features)
        _require(((frame.codes >= 0) & (frame.codes < most)).all(), "categories")
    if constants := encoder.constants_:
        is_even = constants.columns.shape == constants.values.shape == constants.others.shape
        _require(is_even, "list of constants")
    if dates := encoder.dates_:
        is_even = dates.stand_ins.shape == (len(dates.steady), *STAND_INS)
        _require(
            is_even and np.isin(dates.steady, range(len(dates.columns))).all(), "list of dates"
        )
    if tails := encoder.tails_:
        is_even = tails.knots.shape == (len(tails.skewed), len(LEVELS))
        _require(is_even and (tails.low <= tails.high).all(), "scaling")
    tables = [made.shares, made.means] if (made := encoder.generated_) else []
    for table in filter(None, [encoder.shares_, *tables]):
        is_sorted = (table.keys[:-1] <= table.keys[1:]).all()
        _require(is_sorted and len(table.keys) == len(table.values), "table of class shares")
    _require(all((scaling.scale > 0).all() for scaling in encoder.scalings_.values()), "scaling")


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"the encoder's {part} is not valid")
