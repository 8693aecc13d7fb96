"""Checks of an estimator's parameters. scikit-learn's private names stand in this file alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval as Interval
from sklearn.utils._param_validation import Options as Options
from sklearn.utils._param_validation import StrOptions as StrOptions
from sklearn.utils._param_validation import validate_parameter_constraints

Constraints = dict[str, list[Any]]

# The attributes that `set_fit_request` and `set_output` leave on an estimator, and `clone` keeps.
METADATA_REQUEST = "_metadata_request"
KEPT_BY_CLONE = ("_sklearn_output_config", METADATA_REQUEST)

COUNT = Interval(Integral, 1, None, closed="left")
COUNT_OR_ZERO = Interval(Integral, 0, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
BELOW_ONE = Interval(Real, 0, 1, closed="left")
AUTO = StrOptions({"auto"})


def constraints_of(estimator_class: Any, *names: str) -> Constraints:
    return {name: estimator_class._parameter_constraints[name] for name in names}


def check_parameters(estimator: Any, *names: str) -> None:
    """Raise if one of the `names`, by default any parameter, breaks its constraints."""
    if not names:
        estimator._validate_params()
        return
    values = {name: getattr(estimator, name) for name in names}
    constraints = constraints_of(estimator, *names)
    validate_parameter_constraints(constraints, values, type(estimator).__name__)


def forget_fit(estimator: Any) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


@contextmanager
def fitting(estimator: Any) -> Iterator[None]:
    """Check the parameters. A fit that fails leaves nothing of the old model or of the new one."""
    forget_fit(estimator)
    check_parameters(estimator)
    try:
        yield
    except BaseException:
        forget_fit(estimator)
        raise
