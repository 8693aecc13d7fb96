"""A method's test rows from all its splits together, each row once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from chainforest.core.formulas import some_rows
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit, SplitKey

MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Pool:
    """`is_sample` says that rows were left out, since all would pass `MOST_CELLS`."""

    truth: Truth
    outputs: Outputs
    rows: np.ndarray
    is_sample: bool


def one_repeat(fits: Mapping[SplitKey, ScoredFit]) -> list[ScoredFit]:
    """Those of the first repeat. Later ones test the same rows again."""
    stored = [fit for fit in fits.values() if len(fit.predictions)]
    first = min((fit.split[1] for fit in stored), default=0)
    return [fit for fit in stored if fit.split[1] == first]


def pooled(fits: list[ScoredFit], target: Target, with_rankings: bool) -> Pool:
    """Any sample is the same for every method."""
    share = MOST_CELLS / (sum(len(fit.predictions) for fit in fits) * len(target.labels))
    truths, outputs, rows = [], [], []
    for fit in fits:
        truth, output = fit.arrays(target, with_rankings)
        rows.append(fit.rows)
        if share < 1:
            order = np.random.default_rng(0).permutation(len(truth.y))
            sample = order[: math.ceil(share * len(order))]
            (truth, output), rows[-1] = some_rows(truth, output, sample), fit.rows[sample]
        truths.append(truth.y)
        outputs.append(output)
    matrices = (
        None if any(part is None for part in parts) else np.concatenate(parts)
        for parts in zip(*((own.probabilities, own.scores) for own in outputs), strict=True)
    )
    return Pool(
        Truth(np.concatenate(truths), len(target.labels), target.positive),
        Outputs(np.concatenate([own.decisions for own in outputs]), *matrices),
        np.concatenate(rows),
        share < 1,
    )
