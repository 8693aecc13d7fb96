"""The saved model: a zip of a JSON description and a skops file. Loading runs no code from it."""

import json
import os
import warnings
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from chainforest.core.decisions import Decision
from chainforest.data import ENCODING_REVISION
from chainforest.errors import InputError
from chainforest.files import replacing
from chainforest.models.file.agreement import check_agreement
from chainforest.models.file.description import Description, DescriptionError, checked, sealed
from chainforest.models.file.encoder_file import (
    ENCODER_FILES,
    encoder_fields,
    encoder_files,
    read_encoder,
)
from chainforest.models.file.estimator_file import (
    UnbuiltError,
    estimator_bytes,
    needs_scikit_learn,
    read_estimator,
)
from chainforest.models.file.unpacking import check_unpacked_size, read_member, unpacked_limit
from chainforest.models.model import Model
from chainforest.models.ranges import RANGES, Ranges
from chainforest.models.trained_rows import TRAINED_ROWS, digest_bytes, read_digests
from chainforest.versions import library_versions

FORMAT = "chainforest model"
FORMAT_VERSION = 3
DESCRIPTION, ESTIMATOR = "model.json", "estimator.skops"
_MODEL_FIELDS = ("method", "kind", "labels", "target", "positive")


class VersionWarning(UserWarning):
    """The model holds scikit-learn's objects, and was saved with another version of it."""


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
            _described(archive, path)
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
        members = {ESTIMATOR: estimator_bytes(model.estimator)}
    except Exception as error:  # a user's estimator can hold anything
        raise InputError(f"{model.method} cannot be saved without pickle: {error}") from None
    members |= encoder_files(model.encoder)
    if model.trained_rows is not None:
        members[TRAINED_ROWS] = digest_bytes(model.trained_rows)
    if model.ranges is not None:
        members[RANGES] = model.ranges.to_bytes()
    described = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(model, name) for name in _MODEL_FIELDS},
        **provenance,
        "versions": library_versions(),
        **encoder_fields(model.encoder),
        "conventions": asdict(model.conventions),
        "decision": model.decision and model.decision.to_json(),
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


def load_model(path: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open a model that `chainforest export` wrote.

    A model that holds your own estimator class loads only with `trust_code`, because that imports
    the modules that the file names. It also lifts the limit on the file's unpacked size.
    """
    if "://" in os.fspath(path):  # which may hold a secret, and so is not repeated
        raise InputError("A model is loaded from a local file. Copy it from its URI first.")
    path = Path(path).expanduser()
    try:
        return _load(path, trust_code)
    except InputError:
        raise
    except DescriptionError as error:
        raise InputError(
            f"{path} has an edited or damaged {DESCRIPTION}: {error}. Export the model again."
        ) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ImportError as error:
        raise InputError(f"{path} needs code that cannot be imported: {error}.") from None
    except Exception as error:  # damage shows as almost any kind of error
        raise InputError(f"{path} is damaged, or is not a chainforest model: {error}") from None


def _load(path: Path, trust_code: bool) -> Model:
    with zipfile.ZipFile(path) as archive:
        if not trust_code:
            check_unpacked_size(archive, path)
        fields = _described(archive, path)
        known = {*ENCODER_FILES, TRAINED_ROWS, RANGES}.intersection(archive.namelist())
        members = {name: read_member(archive, name) for name in (ESTIMATOR, *sorted(known))}
    described = checked(fields, members)
    ranges, digests = members.get(RANGES), members.get(TRAINED_ROWS)
    model = Model(
        **{name: getattr(described, name) for name in _MODEL_FIELDS},
        encoder=read_encoder(described, members),
        estimator=_estimator(described, members[ESTIMATOR], path, trust_code),
        conventions=described.conventions,
        decision=_decision(described),
        metric=next(iter(described.score_in_run), None),
        trained_rows=None if digests is None else read_digests(digests),
        ranges=None if ranges is None else Ranges.from_bytes(ranges, len(described.features)),
    )
    check_agreement(described, model.encoder, model.estimator)
    return model


def _described(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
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


def _decision(described: Description) -> Decision | None:
    if described.decision is None:
        return None
    try:
        decision = Decision.from_json(described.decision, len(described.labels))
    except ValueError as error:
        raise DescriptionError(f"'decision' is wrong: {str(error).rstrip('.')}") from None
    if decision.kind != described.kind:
        raise DescriptionError(f"'decision' is a rule for {decision.kind} data")
    return decision


def _estimator(described: Description, content: bytes, path: Path, trust_code: bool) -> Any:
    saved, installed = described.versions.get("scikit-learn"), library_versions()["scikit-learn"]
    other_version = f"{path} was saved with scikit-learn {saved}, but {installed} is installed"
    remedy = "Install that version, or export the model again."
    try:
        estimator = read_estimator(content, path, described.format_version, trust_code)
    except UnbuiltError as error:
        if saved == installed:
            raise
        raise InputError(f"{other_version}, and cannot load it: {error}. {remedy}") from None
    if saved != installed and needs_scikit_learn(estimator):
        message = f"{other_version}, so its predictions may differ. {remedy}"
        warnings.warn(message, VersionWarning, stacklevel=4)
    return estimator
