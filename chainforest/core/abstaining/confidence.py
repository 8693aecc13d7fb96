"""How sure a method is of the decision that was made for each row."""

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.outputs import LabelSets, Outputs


def confidence(outputs: Outputs) -> np.ndarray | None:
    """The probability that a row's class, or its whole set of labels, is right.

    Scores give a margin instead, which only orders the rows. Decisions alone give None.
    """
    if (values := outputs.ranking) is None:
        return None
    decisions, found = outputs.decisions, np.empty(len(values))
    measure = _margin if outputs.probabilities is None else _probability
    for rows in row_blocks(values.shape):
        found[rows] = measure(values[rows].astype(np.float64), decisions[rows])
    if outputs.label_sets:
        found = _of_sets(outputs.label_sets, decisions, found)
    return found if outputs.probabilities is None else found.clip(0, 1)  # or it has no log odds


def _probability(probabilities: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """For labels it is the product of the marginals, as if they were independent."""
    if decisions.ndim == 2:
        return np.where(decisions, probabilities, 1 - probabilities).prod(axis=1)
    return probabilities[np.arange(len(decisions)), decisions]


def _margin(scores: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """The class's lead over the best other, or how far the least sure label is from 0."""
    if decisions.ndim == 2:
        return np.where(decisions, scores, -scores).min(axis=1)
    is_decided = decisions[:, None] == np.arange(scores.shape[1])
    return scores[is_decided] - np.where(is_decided, -np.inf, scores).max(axis=1)


def _of_sets(ranked: LabelSets, decisions: np.ndarray, product: np.ndarray) -> np.ndarray:
    """A rule may decide on a set that is not among the likeliest. It is no likelier than those."""
    chances, cells = ranked.probabilities.astype(np.float64), ranked.sets.tocoo()
    is_shared = decisions[cells.row // chances.shape[1], cells.col] > 0
    sizes, shared = (
        np.bincount(rows, minlength=chances.size).reshape(chances.shape)
        for rows in (cells.row, cells.row[is_shared])
    )
    is_decided = (shared == sizes) & (shared == decisions.sum(axis=1, keepdims=True))
    unlisted = np.minimum(product, chances.min(axis=1))
    return np.where(is_decided.any(axis=1), (chances * is_decided).max(axis=1), unlisted)
