"""Which rows are trained on and which are tested."""

from dataclasses import dataclass

import numpy as np

from chainforest.data.dataset import Dataset
from chainforest.data.stratification import deal
from chainforest.errors import InputError

_DEFAULT_FOLDS = 5

_Rows = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted row numbers to train on and to test on. `repeat` counts from 0."""

    name: str
    repeat: int
    train: np.ndarray
    test: np.ndarray


def make_splits(
    dataset: Dataset,
    *,
    folds: int | None = None,
    holdout: float | None = None,
    ordered: bool = False,
    repeats: int = 1,
    seed: int = 0,
) -> list[Split]:
    """The data set's own test rows, else a stratified holdout or K folds, for each repeat.

    No group is split. With `ordered`, the rows are in time order and every test row comes after
    every training row. A repeat's splits depend on `seed` and its own number only.
    """
    if folds is not None and holdout is not None:
        raise InputError("--folds and --holdout are two ways to split. Give only one.")
    if folds is not None and folds < 2:
        raise InputError(f"--folds must be at least 2, not {folds}.")
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(f"--holdout is the share of test rows, between 0 and 1, not {holdout}.")
    if repeats < 1:
        raise InputError(f"--repeats must be at least 1, not {repeats}.")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    return [
        Split(name, repeat, *rows)
        for repeat in range(repeats)
        for name, rows in _one_repeat(
            dataset, folds, holdout, ordered, np.random.default_rng([seed, repeat])
        ).items()
    ]


def validation_split(
    y: np.ndarray,
    groups: np.ndarray | None,
    *,
    fraction: float,
    ordered: bool = False,
    seed: int = 0,
) -> _Rows:
    """Positions in `y` to fit on and to validate on, chosen as a holdout is.

    Where the groups allow no split, as when there is only one, they are ignored: the test rows
    are still of other groups, so the cost is a worse choice of settings and not a leak.
    """
    if not 0 < fraction < 1:
        raise InputError(f"The validation share must be between 0 and 1, not {fraction}.")
    if len(y) < 2:
        raise InputError("Tuning needs at least 2 training rows. Use --trials 0.")
    if groups is not None and _most_parts(len(y), groups, ordered) < 2:
        groups = None
    return _holdout(np.asarray(y), groups, fraction, ordered, np.random.default_rng(seed))


def inner_splits(
    y: np.ndarray, groups: np.ndarray | None, *, folds: int, ordered: bool = False, seed: int = 0
) -> list[_Rows]:
    """Positions in `y` to fit on and to predict, for at most `folds` folds.

    Groups count as in `validation_split`. A fold that would learn from one class alone is left out.
    """
    if groups is not None and _most_parts(len(y), groups, ordered) < 2:
        groups = None
    folds = min(folds, _most_parts(len(y), groups, ordered) - ordered)
    if folds + ordered < 2:
        return []
    found = _folds(y, groups, folds, ordered, np.random.default_rng([seed, 1]))
    return [(fit, held) for fit, held in found if y.ndim == 2 or np.ptp(y[fit])]


def _one_repeat(
    dataset: Dataset,
    folds: int | None,
    holdout: float | None,
    ordered: bool,
    rng: np.random.Generator,
) -> dict[str, _Rows]:
    y, groups, rows = dataset.y, dataset.groups, np.arange(len(dataset.y))
    if holdout is not None:
        _require_parts(dataset, 2, ordered, "--holdout")
        return {"time" if ordered else "holdout": _holdout(y, groups, holdout, ordered, rng)}
    if folds is None and dataset.train_rows is not None:
        return {"test": (rows[: dataset.train_rows], rows[dataset.train_rows :])}
    folds = folds or _DEFAULT_FOLDS
    _require_parts(dataset, folds + ordered, ordered, f"--folds {folds}")
    return {f"fold-{k}": own for k, own in enumerate(_folds(y, groups, folds, ordered, rng), 1)}


def _folds(
    y: np.ndarray, groups: np.ndarray | None, folds: int, ordered: bool, rng: np.random.Generator
) -> list[_Rows]:
    rows, count = np.arange(len(y)), folds + ordered
    shares = np.full(count, 1 / count)
    if ordered:
        parts = _periods(len(y), groups, shares)
        return [(rows[parts < k], rows[parts == k]) for k in range(1, count)]
    parts = deal(y, groups, shares, rng)
    return [(rows[parts != k], rows[parts == k]) for k in range(count)]


def _holdout(
    y: np.ndarray,
    groups: np.ndarray | None,
    fraction: float,
    ordered: bool,
    rng: np.random.Generator,
) -> _Rows:
    shares = np.array([1 - fraction, fraction])
    parts = _periods(len(y), groups, shares) if ordered else deal(y, groups, shares, rng)
    return np.flatnonzero(parts == 0), np.flatnonzero(parts == 1)


def _periods(rows: int, groups: np.ndarray | None, shares: np.ndarray) -> np.ndarray:
    """The period of each row: consecutive runs, as near to `shares` as the groups allow."""
    allowed = _cuts(rows, groups)
    cuts = []
    for done, ideal in enumerate(np.cumsum(shares)[:-1] * rows):
        still_needed = len(shares) - 2 - done
        nearest = np.abs(allowed[: len(allowed) - still_needed] - ideal).argmin()
        cuts.append(allowed[nearest])
        allowed = allowed[nearest + 1 :]
    return np.searchsorted(cuts, np.arange(rows), side="right")


def _cuts(rows: int, groups: np.ndarray | None) -> np.ndarray:
    """The rows before which a cut leaves every group on one side."""
    if groups is None:
        return np.arange(1, rows)
    _, members = np.unique(groups, return_inverse=True)
    last_row = np.zeros(members.max() + 1, dtype=np.int64)
    np.maximum.at(last_row, members, np.arange(rows))
    return np.flatnonzero(np.maximum.accumulate(last_row[members]) == np.arange(rows))[:-1] + 1


def _most_parts(rows: int, groups: np.ndarray | None, ordered: bool) -> int:
    if groups is None:
        return rows
    return len(_cuts(rows, groups)) + 1 if ordered else len(np.unique(groups))


def _require_parts(dataset: Dataset, count: int, ordered: bool, flag: str) -> None:
    most = _most_parts(len(dataset.y), dataset.groups, ordered)
    if most >= count:
        return
    if dataset.groups is None:
        unit, remedy = "rows", "add rows"
    else:
        unit = "periods that share no group" if ordered else "groups"
        remedy = "leave out --groups"
    advice = f"Use fewer --folds, or {remedy}" if most > 1 + ordered else remedy.capitalize()
    raise InputError(
        f"{dataset.name}: {flag} needs at least {count} {unit}, but the data has {most}. {advice}."
    )
