"""A fitted estimator as a skops file. Reading one builds only the types that are trusted.

What only some models need is imported where it is needed.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning

from chainforest.errors import InputError
from chainforest.models.file.own_objects import OtherObjectError, read_own_objects
from chainforest.models.file.trust import (
    check_native_arrays,
    is_ensemble,
    is_ours,
    parts_of,
    untrusted_types,
)
from chainforest.portable.prior import Prior
from chainforest.shadowing import allow_imports_from_current_folder


class UnbuiltError(ValueError):
    """The file's objects could not be built, perhaps because their library has changed."""


def estimator_bytes(estimator: Any) -> bytes:
    from chainforest.models.file.skops_io import skops_io

    return skops_io.dumps(_portable(estimator))


def read_estimator(content: bytes, path: Path, format_version: int, trust_code: bool) -> Any:
    if format_version > 1:
        with suppress(OtherObjectError):
            return _built(read_own_objects, content)
    from chainforest.models.file.skops_io import skops_io

    named = skops_io.get_untrusted_types(data=content)
    if (foreign := untrusted_types(named)) and not trust_code:
        raise InputError(
            f"{path} holds {', '.join(foreign)}, and loading that runs its module's code. If you "
            "trust the file, pass --trust-code (from Python, trust_code=True)."
        )
    if foreign:
        allow_imports_from_current_folder()
    if format_version > 1:
        return _built(skops_io.loads, content, trusted=named)
    from chainforest.models.file import format_1

    trusted = [*named, *format_1.STAND_INS]
    estimator = _built(skops_io.loads, format_1.with_stand_ins(content), trusted=trusted)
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


def _built(read: Callable[..., Any], content: bytes, **options: Any) -> Any:
    try:
        # scikit-learn would warn once for each of its objects, and load_model does so once.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            estimator = read(content, **options)
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise UnbuiltError(str(error).partition("\n")[0]) from None
    if not callable(getattr(estimator, "predict", None)):
        raise ValueError(f"it holds a {type(estimator).__name__}, which cannot predict")
    check_native_arrays(estimator)
    return estimator


def _portable(estimator: Any) -> Any:
    """The multi-class `majority` is the one built-in method whose class is scikit-learn's."""
    from sklearn.dummy import DummyClassifier

    if is_ensemble(estimator):
        members = [replace(own, estimator=_portable(own.estimator)) for own in estimator.members]
        return replace(estimator, members=members)
    is_majority = type(estimator) is DummyClassifier and estimator.strategy == "prior"
    if is_majority and estimator.n_outputs_ == 1:
        return Prior(estimator.classes_, estimator.class_prior_)
    return estimator
