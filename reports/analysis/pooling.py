"""A method's test rows from all its splits together, each row once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chainforest.core.formulas import some_rows
from chainforest.core.outputs import Outputs, Truth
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
        rows.append(fit.rows)
        if share < 1:
            order = np.random.default_rng(0).permutation(len(truth.y))
            sample = order[: math.ceil(share * len(order))]
            (truth, output), rows[-1] = some_rows(truth, output, sample), fit.rows[sample]
        truths.append(truth)
        outputs.append(output)
    matrices = _joined([o.probabilities for o in outputs]), _joined([o.scores for o in outputs])
    y, weights = np.concatenate([t.y for t in truths]), _joined([t.weights for t in truths])
    return PooledRows(
        Truth(y, len(target.labels), target.positive, weights),
        Outputs(np.concatenate([output.decisions for output in outputs]), *matrices),
        np.concatenate(rows),
        share < 1,
    )


def _joined(parts: list) -> np.ndarray | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)
