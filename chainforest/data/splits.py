"""Which rows are trained on and which are tested."""

from dataclasses import dataclass

import numpy as np

from chainforest.data.dataset import Dataset, UserFolds
from chainforest.data.splitter import Splitter, TrainTest
from chainforest.errors import InputError

_DEFAULT_FOLDS = 5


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
    split_copies: bool = False,
) -> list[Split]:
    """The data set's own folds or test rows, else a stratified holdout or K folds, for each repeat.

    No group is split, nor are the copies of a row, unless `split_copies` allows that. With
    `ordered`, the rows are in time order and every test row comes after every training row. A data
    set that has `times` is split by those. A repeat's splits depend on `seed` and its number only.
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
    if user_folds := dataset.folds:
        others = {"--folds": folds, "--holdout": holdout, "--repeats": repeats > 1}
        others |= {"--ordered": ordered, "the data's test rows": dataset.train_rows}
        if given := [name for name, value in others.items() if value]:
            raise user_folds.conflict(given[0])
        return _user_splits(user_folds)
    splitter = Splitter.of(dataset, ordered=ordered, split_copies=split_copies)
    return [
        Split(name, repeat, *rows)
        for repeat in range(repeats)
        for name, rows in _one_repeat(
            dataset, splitter, folds, holdout, np.random.default_rng([seed, repeat])
        ).items()
    ]


def _user_splits(user_folds: UserFolds) -> list[Split]:
    """A fold that tests a row again begins a new repeat, so that the report counts a row once."""
    splits, repeat, is_tested = [], 0, np.zeros(user_folds.is_test.shape[1], bool)
    for name, (train, test) in zip(user_folds.names, user_folds.pairs(), strict=True):
        if is_tested[test].any():
            repeat, is_tested[:] = repeat + 1, False
        is_tested[test] = True
        splits.append(Split(name, repeat, train, test))
    return splits


def _one_repeat(
    dataset: Dataset,
    splitter: Splitter,
    folds: int | None,
    holdout: float | None,
    rng: np.random.Generator,
) -> dict[str, TrainTest]:
    if holdout is not None:
        _require_parts(dataset.name, splitter, 2, "--holdout")
        return {"time" if splitter.is_ordered else "holdout": splitter.holdout(holdout, rng)}
    if folds is None and (cut := dataset.train_rows) is not None:
        return {"test": (np.arange(cut), np.arange(cut, len(dataset.y)))}
    folds = folds or _DEFAULT_FOLDS
    _require_parts(dataset.name, splitter, folds + splitter.is_ordered, f"--folds {folds}")
    return {f"fold-{k}": rows for k, rows in enumerate(splitter.folds(folds, rng), 1)}


def _require_parts(name: str, splitter: Splitter, count: int, flag: str) -> None:
    if (most := splitter.most_parts) >= count:
        return
    if splitter.groups is not None:
        unit = "periods that share no group" if splitter.is_ordered else "groups"
        remedy = "leave out --groups"
    elif most == len(splitter.y):
        unit, remedy = "rows", "add rows"
    elif splitter.is_ordered:
        unit, remedy = "different times", "leave out --time"
    else:
        unit, remedy = "rows that are no copies", "add rows"
    can_do_with_fewer = most > 1 + splitter.is_ordered
    advice = f"Use fewer --folds, or {remedy}" if can_do_with_fewer else remedy.capitalize()
    raise InputError(
        f"{name}: {flag} needs at least {count} {unit}, but the data has {most}. {advice}."
    )
