"""Writing a model's file, and only where that replaces nothing else."""

import json
import os
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from chainforest.data import ENCODING_REVISION
from chainforest.errors import InputError
from chainforest.files import replacing
from chainforest.models.file.description import DescriptionError, sealed
from chainforest.models.file.encoder_file import (
    encoder_fields,
    encoder_files,
)
from chainforest.models.file.estimator_file import (
    estimator_bytes,
)
from chainforest.models.file.unpacking import read_member, unpacked_limit
from chainforest.models.predictor import Predictor
from chainforest.models.ranges import RANGES
from chainforest.models.summaries import SUMMARIES
from chainforest.models.trained_rows import TRAINED_ROWS, digest_bytes
from chainforest.versions import library_versions

FORMAT = "chainforest model"
FORMAT_VERSION = 3
DESCRIPTION, ESTIMATOR = "model.json", "estimator.skops"
MODEL_FIELDS = ("method", "kind", "labels", "target", "positive", "metric_settings", "min_accuracy")


def model_path(out: str | os.PathLike[str]) -> Path:
    """Refuses a place where no model can be saved, so that callers may ask before long work."""
    if "://" in os.fspath(out):
        raise InputError("A model is saved to a local file. Copy it to its URI afterwards.")
    path = Path(out).expanduser()
    try:
        refuse_other_file(path)
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return path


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
            # A description past the limit is not read, and no model of ours has one.
            if archive.getinfo(DESCRIPTION).file_size > unpacked_limit(path):
                return not_a_model
            described_fields(archive, path)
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


def save_model(model: Predictor, path: Path, provenance: dict[str, Any]) -> None:
    """`provenance` adds to the model's own."""
    try:
        members = {ESTIMATOR: estimator_bytes(model.estimator)}
    except Exception as error:  # a user's estimator can hold anything
        raise InputError(f"{model.method} cannot be saved without pickle: {error}") from None
    members |= encoder_files(model.encoder)
    if model.trained_rows is not None:
        members[TRAINED_ROWS] = digest_bytes(model.trained_rows)
    if model.ranges is not None:
        members[RANGES] = model.ranges.to_bytes()
    if model.summaries is not None:
        members[SUMMARIES] = model.summaries.to_bytes()
    described = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(model, name) for name in MODEL_FIELDS},
        **({"score_in_run": {model.metric: None}} if model.metric else {}),
        **model.provenance,
        **provenance,
        "expected": model.expected and asdict(model.expected),
        "versions": library_versions(),
        **encoder_fields(model.encoder),
        "conventions": asdict(model.conventions),
        "decision": model.decision and model.decision.to_json(),
        "evidence": model.evidence and model.evidence.to_json(),
    }
    try:
        with (
            replacing(path) as stream,
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(DESCRIPTION, sealed(described, members))
            for name, content in members.items():
                archive.writestr(name, content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def described_fields(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    """The fields of model.json, if it is that of a model in a format that can be read."""
    names = archive.namelist()
    try:
        fields = json.loads(read_member(archive, DESCRIPTION)) if DESCRIPTION in names else None
    except ValueError as error:
        raise DescriptionError(f"it is not JSON: {error}") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{path} is not a chainforest model.")
    if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
        raise _NewerFormatError(
            f"{path} has model format {version}, but this chainforest reads "
            f"up to {FORMAT_VERSION}. Upgrade chainforest."
        )
    revision = fields.get("encoding_revision")
    if isinstance(revision, int) and revision > ENCODING_REVISION:
        raise _NewerFormatError(
            f"{path} encodes its columns as only a newer chainforest does. Upgrade chainforest."
        )
    return fields
