"""Draw candidate features, and keep those from which a quick LightGBM gains most."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from chainforest.core.context import Context, weights_of
from chainforest.generated.columns import OPERATIONS, GeneratedColumns, Recipe
from chainforest.generated.shares import Targets

SHARE_ROWS, BOOSTING_ROWS = 30_000, 8000
FEW_VALUES = 30  # a quantity with no more is combined as a category is
# How many candidates are drawn. Combinations go by their number of columns.
REPEATING, COMBINATIONS, NEAR_COPIES, PAIRS, DEVIATIONS = 60, {2: 120, 3: 80, 4: 20}, 6, 250, 40
LEAST_WEIGHT = 0.02  # so that a column which tells only beside another can be drawn
MOST_FEATURES, ROWS_PER_FEATURE = 120, 25  # that are kept
MOST_INDICATORS = 200
FIRST_ROUNDS, ROUNDS = 60, 120  # of boosting on the table's columns, and on the candidates
COLUMNS_PER_TREE = 100
BOOSTING = {
    "learning_rate": 0.1,
    "num_leaves": 12,
    "max_bin": 31,
    "bin_construct_sample_cnt": 1000,
    "enable_bundle": False,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}


def generate(
    X: np.ndarray, is_category: np.ndarray, y: Any, context: Context | None
) -> tuple[GeneratedColumns, np.ndarray]:
    """What makes the features of later rows, and those of these training rows."""
    random, targets = np.random.default_rng(0), Targets.of(y, context)
    recipe = screened(X, is_category, targets, Targets.in_order, random)
    return GeneratedColumns.learn(X, targets.in_order(random), recipe)


def screened(
    X: np.ndarray,
    is_category: np.ndarray,
    targets: Targets,
    hidden: Callable[..., Targets],
    random: np.random.Generator,
) -> Recipe:
    """The table's columns, with class shares for its categories, and the best candidates.

    `hidden` is `Targets.in_order` or `Targets.in_folds`.
    """
    rows = np.sort(random.permutation(len(X))[:SHARE_ROWS])
    X, targets = X[rows], hidden(targets.of_rows(rows), random)
    sizes = np.array([len(np.unique(column[~np.isnan(column)])) for column in X.T])
    is_shared, is_quantity = is_category & (sizes > 2), ~is_category & (sizes > 2)
    repeating = random.permutation(np.flatnonzero(is_quantity & (sizes < len(X) / 2)))[:REPEATING]
    singles, none = np.append(np.flatnonzero(is_shared), repeating), np.empty((0, 3), np.int64)
    masks = singles[:, None] == np.arange(len(sizes))
    first = Recipe(np.flatnonzero(~is_shared), none[:, :2], none, none[:, :2], masks)

    as_given, as_shares = np.zeros((2, len(sizes)))
    as_given[first.kept], *_, as_shares[singles] = _gains(
        X, targets, first, FIRST_ROUNDS, 0.4, random
    )
    # A number whose class shares tell far more than its size is a code.
    is_code = is_quantity & (sizes > FEW_VALUES) & (as_shares > 2 * as_given)
    gains = as_given + as_shares * (is_shared | is_code)
    weights = (np.sqrt(gains / max(gains.max(), 1e-30)) + LEAST_WEIGHT) * (sizes > 1)
    is_discrete = is_category | is_code | (sizes <= FEW_VALUES)
    drawn = _Draws(weights, random).added(first, is_quantity & ~is_code, is_discrete, targets.width)

    by_kind = _gains(X, targets, drawn, ROUNDS, 0.1, random)[2:]
    by_kind[-1][: is_shared.sum()] = np.inf
    ranked = np.append(np.sort(np.concatenate(by_kind))[::-1], 0)
    count = is_shared.sum() + min(MOST_FEATURES, len(X) // ROWS_PER_FEATURE)
    kinds, least = (drawn.arithmetic, drawn.deviations, drawn.combinations), ranked[: count + 1][-1]
    best = (kind[found > least] for kind, found in zip(kinds, by_kind, strict=True))
    # A training row's shares are noisy, so a column of few categories also names them exactly.
    few = [
        c for c in np.argsort(-weights, kind="stable") if is_shared[c] and sizes[c] <= FEW_VALUES
    ]
    indicated = [(c, code) for c in few for code in np.unique(X[:, c]) if not np.isnan(code)]
    return Recipe(first.kept, np.array(indicated[:MOST_INDICATORS], int).reshape(-1, 2), *best)


@dataclass(frozen=True, eq=False)
class _Draws:
    """Columns are drawn by their `weights`."""

    weights: np.ndarray
    random: np.random.Generator

    def added(
        self, recipe: Recipe, is_quantity: np.ndarray, is_discrete: np.ndarray, width: int
    ) -> Recipe:
        """Fewer combinations are drawn where each makes a `width` of many columns."""
        sets = [self._sets(is_discrete, size, n * 2 // width) for size, n in COMBINATIONS.items()]
        # A third, two thirds and all of the columns find the rows that nearly repeat.
        sizes = np.count_nonzero(self.weights) * np.arange(1, 4) // 3
        sets += [self._sets(self.weights > 0, size, NEAR_COPIES) for size in sizes[sizes > 1]]
        masks = (np.isin(range(len(self.weights)), found) for block in sets for found in block)
        pairs = self._sets(is_quantity, 2, PAIRS)
        sides = (self._sets(among, 1, DEVIATIONS // 2).flat for among in (is_quantity, is_discrete))
        crossed = np.array([(a, b) for a, b in product(*sides) if a != b], np.int64).reshape(-1, 2)
        waits = self.random.exponential(size=len(crossed)) / self.weights[crossed].prod(axis=1)
        return replace(
            recipe,
            arithmetic=np.vstack([np.insert(pairs, 0, n, axis=1) for n in range(len(OPERATIONS))]),
            deviations=crossed[waits.argsort()[:DEVIATIONS]],
            combinations=_distinct(np.vstack([recipe.combinations, *masks])),
        )

    def _sets(self, among: np.ndarray, size: int, count: int) -> np.ndarray:
        """Up to `count` different sets of `size` columns."""
        columns = np.flatnonzero(among & (self.weights > 0))
        if comb(len(columns), size) <= count:
            return np.array(list(combinations(columns, size)), np.int64).reshape(-1, size)
        waits = self.random.exponential(size=(3 * count, len(columns))) / self.weights[columns]
        return _distinct(np.sort(columns[waits.argsort(axis=1)[:, :size]], axis=1))[:count]


def _distinct(rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def _gains(
    X: np.ndarray,
    targets: Targets,
    recipe: Recipe,
    rounds: int,
    share: float,
    random: np.random.Generator,
) -> list[np.ndarray]:
    """The loss that each feature saves, by the recipe's parts. A tree sees a `share` of them."""
    import lightgbm

    sample = random.permutation(len(X))[:BOOSTING_ROWS]
    made = GeneratedColumns.learn(X, targets, recipe)[1][sample]
    per_tree = np.clip(share * made.shape[1], 8, COLUMNS_PER_TREE)
    settings = BOOSTING | {
        "feature_fraction": min(1, per_tree / made.shape[1]),
        "min_data_in_leaf": int(np.clip(len(made) // 20, 1, 20)),
        "seed": int(random.integers(2**31)),
    }
    rows = lightgbm.Dataset(made, weight=weights_of(targets.context, sample), params=settings)
    rows, gains = rows.construct(), np.zeros(made.shape[1])
    for target in targets.columns.take(sample, axis=1):
        is_binary = len(np.unique(target)) == 2
        rows.set_label(1.0 * (target > target.min()) if is_binary else target)
        booster = lightgbm.Booster(settings | {"objective": "binary" if is_binary else "l2"}, rows)
        for _ in range(rounds * 2 // targets.width):
            booster.update()
        gains += booster.feature_importance("gain")
    sizes = [*map(len, (recipe.kept, recipe.indicated, recipe.arithmetic, recipe.deviations))]
    *parts, shares, _ = np.split(
        gains, np.cumsum([*sizes, targets.width * len(recipe.combinations)])
    )
    return [*parts, shares.reshape(-1, targets.width).sum(axis=1)]
