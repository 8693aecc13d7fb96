"""Checks of an estimator's parameters. scikit-learn's private names stand in this file alone."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval as Interval
from sklearn.utils._param_validation import Options as Options
from sklearn.utils._param_validation import StrOptions as StrOptions
from sklearn.utils._param_validation import validate_parameter_constraints

Constraints = dict[str, list[Any]]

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


def start_fit(estimator: Any) -> None:
    """Check the parameters. A refit that fails must not leave half of the old model."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
    check_parameters(estimator)
