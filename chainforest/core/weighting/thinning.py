"""How a forest learns from the rows' weights: each tree gets a sample, drawn by weight.

A full-depth tree ends in pure leaves whatever the weights, so a row's say in the forest is the
share of trees that have it. A weighted bootstrap falls short too, since it cannot put a heavy row
in more than all the trees. So the light rows are thinned out instead.
"""

import numpy as np


def tree_weights(
    rows: np.ndarray,
    n_rows: int,
    weights: np.ndarray | None,
    bootstrap: bool,
    random: np.random.Generator,
) -> np.ndarray:
    """One tree's `sample_weight` for all `n_rows`, which is 0 outside its sample of `rows`.

    A row stays with a chance of its weight over a cap, and one above the cap counts for the excess.
    The cap is a typical heavy row's weight, Σw³ / Σw², or less where that would leave under half of
    Kish's effective number of rows.
    """
    excess = np.ones(n_rows)
    if weights is not None:
        given = weights[rows] / weights[rows].max()
        squares = given @ given
        chances = given / min((given**3).sum() / squares, 2 * squares / given.sum())
        excess[rows] = np.maximum(chances, 1)
        rows = rows[random.random(len(rows)) < chances]
    drawn = random.choice(rows, len(rows)) if bootstrap else rows
    return np.bincount(drawn, minlength=n_rows) * excess
