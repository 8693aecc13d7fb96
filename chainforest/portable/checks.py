"""scikit-learn's input checks, on values at the ends of single precision."""

import numpy as np


def quiet_checks() -> np.errstate:
    """scikit-learn first sums its input, where ±3e38 give inf - inf, and only then looks at each
    value. That sum's warning means nothing.
    """
    return np.errstate(over="ignore", invalid="ignore")
