"""A fitted estimator as a skops file. Reading one builds only the types that are trusted."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.dummy import DummyClassifier
from sklearn.exceptions import InconsistentVersionWarning

from chainforest.errors import InputError
from chainforest.models.file.skops_io import skops_io
from chainforest.models.file.trust import (
    check_native_arrays,
    is_ensemble,
    is_ours,
    opens_files,
    parts_of,
    untrusted_types,
)
from chainforest.portable.prior import Prior
from chainforest.shadowing import allow_imports_from_current_folder


class UnbuiltError(ValueError):
    """The file's objects could not be built, perhaps because their library has changed."""


def estimator_bytes(estimator: Any) -> bytes:
    return skops_io.dumps(_portable(estimator))


def read_estimator(content: bytes, path: Path, format_version: int, trust_code: bool) -> Any:
    named = skops_io.get_untrusted_types(data=content)
    if (foreign := untrusted_types(named, content)) and not trust_code:
        raise InputError(
            f"{path} holds {', '.join(foreign)}, and loading that runs its module's code. If you "
            "trust the file, pass --trust-code (from Python, trust_code=True)."
        )
    if foreign:
        allow_imports_from_current_folder()
    estimator = _built(content, named) if format_version > 1 else _of_format_1(content, named)
    if not trust_code and opens_files(estimator):
        raise InputError(
            f"{path} holds a vectorizer that opens the files which its rows name. If you trust the "
            "file and the rows, pass --trust-code (from Python, trust_code=True)."
        )
    return estimator


def _of_format_1(content: bytes, named: list[str]) -> Any:
    from chainforest.models.file import format_1  # which imports many methods

    trusted = [*named, *format_1.STAND_INS]
    estimator = _built(format_1.with_stand_ins(content), trusted)
    format_1.upgrade(estimator)
    check_native_arrays(estimator)
    return _portable(estimator)


def needs_scikit_learn(estimator: Any) -> bool:
    """Whether it holds an object of scikit-learn's, or of a class that a user built on one."""
    return any(
        kind.__module__.startswith("sklearn.")
        for part in parts_of(estimator)
        if not is_ours(part)
        for kind in type(part).__mro__
    )


def _built(content: bytes, trusted: list[str]) -> Any:
    try:
        # scikit-learn would warn once for each of its objects, and load_model does so once.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            estimator = skops_io.loads(content, trusted=trusted)
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise UnbuiltError(str(error).partition("\n")[0]) from None
    if not callable(getattr(estimator, "predict", None)):
        raise ValueError(f"it holds a {type(estimator).__name__}, which cannot predict")
    check_native_arrays(estimator)
    return estimator


def _portable(estimator: Any) -> Any:
    """The multi-class `majority` is the one built-in method whose class is scikit-learn's."""
    if is_ensemble(estimator):
        members = [replace(m, estimator=_portable(m.estimator)) for m in estimator.members]
        return replace(estimator, members=members)
    is_majority = type(estimator) is DummyClassifier and estimator.strategy == "prior"
    if is_majority and estimator.n_outputs_ == 1:
        return Prior(estimator.classes_, estimator.class_prior_)
    return estimator
