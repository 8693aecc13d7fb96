"""The saved model: a zip of a JSON description and a skops file. Loading runs no code from it."""

import os
import warnings
import zipfile
from pathlib import Path
from typing import Any

from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.decisions import Decision
from chainforest.errors import InputError
from chainforest.models.file.agreement import check_agreement
from chainforest.models.file.description import Description, DescriptionError, checked
from chainforest.models.file.encoder_file import (
    ENCODER_FILES,
    read_encoder,
)
from chainforest.models.file.estimator_file import (
    UnbuiltError,
    needs_scikit_learn,
    read_estimator,
)
from chainforest.models.file.unpacking import check_unpacked_size, read_member
from chainforest.models.model import Model
from chainforest.models.ranges import RANGES, Ranges
from chainforest.models.saving import DESCRIPTION, ESTIMATOR, MODEL_FIELDS, described_fields
from chainforest.models.summaries import SUMMARIES, Summaries
from chainforest.models.trained_rows import TRAINED_ROWS, read_digests
from chainforest.versions import library_versions

PROVENANCE = ("dataset", "params", "score_in_run", "reading", "fit_seconds")


class VersionWarning(UserWarning):
    """The model holds scikit-learn's objects, and was saved with another version of it."""


def load_model(path: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open a model that `chainforest fit` or `export` wrote.

    A model that holds your own estimator class loads only with `trust_code`, because that imports
    the modules that the file names. It also lifts the limit on the file's unpacked size, and lets
    `evaluate` and `explain` import your own metric.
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
        fields = described_fields(archive, path)
        known = {*ENCODER_FILES, TRAINED_ROWS, RANGES, SUMMARIES}.intersection(archive.namelist())
        members = {name: read_member(archive, name) for name in (ESTIMATOR, *sorted(known))}
    described = checked(fields, members)
    ranges, digests = members.get(RANGES), members.get(TRAINED_ROWS)
    summaries, width = members.get(SUMMARIES), len(described.features)
    model = Model(
        **{name: getattr(described, name) for name in MODEL_FIELDS},
        encoder=read_encoder(described, members),
        estimator=_estimator(described, members[ESTIMATOR], path, trust_code),
        conventions=described.conventions,
        decision=_decision(described),
        evidence=Evidence.from_json(described.evidence) if described.evidence else None,
        metric=next(iter(described.score_in_run), None),
        trusts_code=trust_code,
        expected=described.expected,
        provenance={name: getattr(described, name) for name in PROVENANCE},
        trained_rows=None if digests is None else read_digests(digests),
        ranges=None if ranges is None else Ranges.from_bytes(ranges, width),
        summaries=None if summaries is None else Summaries.from_bytes(summaries, width),
    )
    check_agreement(described, model.encoder, model.estimator)
    return model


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
