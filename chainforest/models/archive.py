"""The saved model: a zip of a JSON description and a skops file. Loading runs no code from it."""

import io
import json
import os
import warnings
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.exceptions import InconsistentVersionWarning

from chainforest.data import Conventions, Encoder, Feature
from chainforest.errors import InputError
from chainforest.models.model import Model
from chainforest.models.trust import check_native_arrays, untrusted_types
from chainforest.shadowing import allow_imports_from_current_folder
from chainforest.versions import library_versions
from reports.store.location import Location

FORMAT = "chainforest model"
FORMAT_VERSION = 1
DESCRIPTION, ESTIMATOR, ENCODER = "model.json", "estimator.skops", "encoder.npz"
ENCODER_ARRAYS = ("fill_", "paired_", "pairs_", "sources_", "codes_")


class VersionWarning(UserWarning):
    """The model was saved with another version of scikit-learn."""


def refuse_other_file(path: Path) -> None:
    """Only a saved model that this chainforest can read may be replaced."""
    if path.exists() and (obstacle := _obstacle(path)):
        raise InputError(f"{path} {obstacle} --out.")


def _obstacle(path: Path) -> str | None:
    not_a_model = "exists and is not a model. Choose another"
    if not path.is_file():
        return not_a_model
    try:
        with path.open("rb") as stream:
            start = stream.read(64)
    except OSError as error:
        return f"cannot be read: {error.strerror}. Choose another"
    try:
        with zipfile.ZipFile(path) as archive:
            _description(archive, path)
    except _NewerFormatError:
        return "is a model of a newer chainforest. Delete it, or choose another"
    except InputError:
        return not_a_model
    except Exception:  # damage shows as almost any kind of error
        # A zip file starts with its first member's name, which outlasts being cut short.
        if start.startswith(b"PK") and DESCRIPTION.encode() in start:
            return "looks like a model that is damaged or cut short. Delete it, or choose another"
        return not_a_model
    return None


class _NewerFormatError(InputError):
    pass


def save_model(model: Model, path: Path, provenance: dict[str, Any]) -> None:
    try:
        estimator = skops.io.dumps(model.estimator)
    except Exception as error:  # a user's estimator can hold anything
        raise InputError(f"{model.method} cannot be saved without pickle: {error}") from None
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(model, name) for name in ("method", "kind", "labels", "target")},
        **provenance,
        "versions": library_versions(),
        "features": model.encoder.features,
        "conventions": asdict(model.conventions),
    }
    np.savez(encoder := io.BytesIO(), **{n: getattr(model.encoder, n) for n in ENCODER_ARRAYS})
    try:
        with (
            Location(path.parent).writing(path.name) as stream,
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(DESCRIPTION, json.dumps(description, ensure_ascii=False))
            archive.writestr(ENCODER, encoder.getvalue())
            archive.writestr(ESTIMATOR, estimator)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def load_model(path: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open a model that `chainforest export` wrote.

    A model that holds your own estimator class loads only with `trust_code`, because that imports
    the modules that the file names.
    """
    path = Path(path).expanduser()
    try:
        with zipfile.ZipFile(path) as archive:
            described = _description(archive, path)
            encoder, estimator = archive.read(ENCODER), archive.read(ESTIMATOR)
        _warn_of_other_version(path, described["versions"].get("scikit-learn"))
        return Model(
            described["method"],
            described["kind"],
            tuple(described["labels"]),
            described["target"],
            _encoder(described["features"], encoder),
            _estimator(estimator, path, trust_code),
            Conventions(**described["conventions"]),
        )
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ImportError as error:
        raise InputError(f"{path} needs code that cannot be imported: {error}.") from None
    except Exception as error:  # damage shows as almost any kind of error
        raise InputError(f"{path} is damaged, or is not a chainforest model: {error}") from None


def _description(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    described = json.loads(archive.read(DESCRIPTION)) if DESCRIPTION in archive.namelist() else None
    if not isinstance(described, dict) or described.get("format") != FORMAT:
        raise InputError(f"{path} is not a chainforest model.")
    if described["format_version"] > FORMAT_VERSION:
        raise _NewerFormatError(
            f"{path} has model format {described['format_version']}, but this chainforest reads "
            f"up to {FORMAT_VERSION}. Upgrade chainforest."
        )
    return described


def _warn_of_other_version(path: Path, saved: str | None) -> None:
    if saved != (installed := library_versions()["scikit-learn"]):
        warnings.warn(
            f"{path} was saved with scikit-learn {saved}, but {installed} is installed, so its "
            "predictions may differ. Install that version, or export the model again.",
            VersionWarning,
            stacklevel=3,
        )


def _encoder(features: list[Any], content: bytes) -> Encoder:
    encoder = Encoder([Feature(name, values and tuple(values)) for name, values in features])
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        for name in ENCODER_ARRAYS:
            setattr(encoder, name, arrays[name])
    return encoder


def _estimator(content: bytes, path: Path, trust_code: bool) -> Any:
    named = skops.io.get_untrusted_types(data=content)
    if (foreign := untrusted_types(named)) and not trust_code:
        raise InputError(
            f"{path} holds {', '.join(foreign)}, and loading that runs its module's code. If you "
            "trust the file, pass --trust-code (from Python, trust_code=True)."
        )
    if foreign:
        allow_imports_from_current_folder()
    # scikit-learn would warn once for each of its objects, after load_model has done so.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = skops.io.loads(content, trusted=named)
    if not callable(getattr(estimator, "predict", None)):
        raise ValueError(f"it holds a {type(estimator).__name__}, which cannot predict")
    check_native_arrays(estimator)
    return estimator
