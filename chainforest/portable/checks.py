"""scikit-learn's input checks, on values at the ends of single precision."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def quiet_checks() -> np.errstate:
    """scikit-learn first sums its input, where ±3e38 give inf - inf, and only then looks at each
    value. That sum's warning means nothing.
    """
    return np.errstate(over="ignore", invalid="ignore")


@contextmanager
def quiet_fit() -> Iterator[None]:
    """Without two warnings that the user cannot act on.

    Nearly as many classes as rows are usual for label sets. And only a weak penalty takes long to
    converge, where stopping early acts as a stronger one.
    """
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
