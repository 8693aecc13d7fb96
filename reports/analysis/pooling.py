"""A method's test rows from all its splits together, each row once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chainforest.core.outputs import Outputs, Truth, joined
from chainforest.core.statistics.scored import Scored, SplitKey
from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit

MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class PooledRows:
    """`is_sample` says that rows were left out, since all would pass `MOST_CELLS`."""

    truth: Truth
    outputs: Outputs
    rows: np.ndarray
    is_sample: bool


def first_repeat(fits: Mapping[SplitKey, ScoredFit]) -> list[ScoredFit]:
    """Later repeats test the same rows again."""
    first = min(repeat for _, repeat in fits)
    return [fit for (_, repeat), fit in fits.items() if repeat == first]


def pooled(fits: Sequence[Scored], target: Target, with_rankings: bool) -> PooledRows:
    """Any sample is the same for every method."""
    share = MOST_CELLS / (sum(len(fit.rows) for fit in fits) * len(target.labels))
    truths, outputs, rows = [], [], []
    for fit in fits:
        truth, output = fit.arrays(target, with_rankings)
        sample: np.ndarray | slice = slice(None)
        if share < 1:
            order = np.random.default_rng(0).permutation(len(truth.y))
            sample = order[: math.ceil(share * len(order))]
        truths.append(truth.rows(sample))
        outputs.append(output.rows(sample))
        rows.append(fit.rows[sample])
    weights = [part.weights for part in truths if part.weights is not None]
    y = np.concatenate([part.y for part in truths])
    truth = Truth(y, target.size, target.positive, np.concatenate(weights) if weights else None)
    return PooledRows(truth, joined(outputs), np.concatenate(rows), share < 1)
