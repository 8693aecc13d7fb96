import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainforest.data import Dataset, make_splits
from chainforest.data.splitter import Splitter
from chainforest.errors import InputError


def dataset(y, **fields):
    y = np.asarray(y)
    kind = "multi-label" if y.ndim == 2 else "multi-class"
    return Dataset("data", kind, np.zeros((len(y), 1), np.float32), y, (), (), **fields)


def held_out(splits):
    return [split.test.tolist() for split in splits]


def test_a_fixed_split_is_the_default_where_there_is_one():
    data = dataset(np.arange(10) % 2, train_rows=7)
    splits = make_splits(data, repeats=2)
    assert [(split.name, split.repeat) for split in splits] == [("test", 0), ("test", 1)]
    assert held_out(splits) == [[7, 8, 9]] * 2
    assert [split.name for split in make_splits(data, folds=2)] == ["fold-1", "fold-2"]


@given(
    rows=st.integers(5, 60),
    labels=st.integers(0, 6),
    has_groups=st.booleans(),
    holdout=st.none() | st.floats(0.01, 0.99),
    seed=st.integers(0, 999),
)
def test_splits_partition_the_rows(rows, labels, has_groups, holdout, seed):
    rng = np.random.default_rng(seed)
    y = rng.random((rows, labels)) < 0.2 if labels else rng.integers(0, 9, rows)
    groups = np.r_[np.arange(5), rng.integers(0, 8, rows - 5)] if has_groups else None
    splits = make_splits(dataset(y, groups=groups), holdout=holdout, seed=seed)
    for split in splits:
        assert min(len(split.train), len(split.test)) > 0
        assert sorted([*split.train, *split.test]) == list(range(rows))
        assert (np.diff(split.train) > 0).all()
        if has_groups:
            assert not set(groups[split.train]) & set(groups[split.test])
    if holdout is None:
        assert sorted(np.concatenate(held_out(splits))) == list(range(rows))


def test_classes_are_stratified_and_one_row_is_enough():
    y = np.repeat([0, 1, 2], [80, 19, 1])
    counts = np.array([np.bincount(y[s.test], minlength=3) for s in make_splits(dataset(y))])
    assert np.ptp(counts, axis=0).max() == 1
    assert counts.sum(axis=1).tolist() == [20] * 5
    for split in make_splits(dataset(y), holdout=0.3, repeats=10):
        assert np.bincount(y[split.test]).tolist() in ([24, 6], [25, 5])


def test_two_positives_go_to_two_folds():
    y = np.zeros((12, 3), np.uint8)
    y[[0, 1], 0] = y[[1, 5], 1] = y[:8, 2] = 1
    for split in make_splits(dataset(y), folds=2, repeats=20):
        assert y[split.test].sum(axis=0).tolist() == [1, 1, 4]


def test_many_labels_are_spread_far_better_than_by_chance():
    y = np.random.default_rng(0).random((5000, 159)) < 0.015
    splits = make_splits(dataset(y))
    stratified = np.std([y[split.test].sum(axis=0) for split in splits], axis=0).mean()
    by_chance = y.reshape(5, 1000, -1).sum(axis=1).std(axis=0).mean()
    assert stratified < by_chance / 4
    assert all(950 < len(split.test) < 1050 for split in splits)
    assert 1200 < len(make_splits(dataset(y), holdout=0.25)[0].test) < 1300


def test_groups_are_stratified():
    groups = np.arange(200) // 5
    y = (groups < 10).astype(int)
    for split in make_splits(dataset(y, groups=groups)):
        assert np.bincount(y[split.test]).tolist() == [30, 10]
    (split,) = make_splits(dataset(y, groups=groups), holdout=0.2)
    assert np.bincount(y[split.test]).tolist() == [30, 10]


def test_a_repeat_depends_on_the_seed_and_its_number_only():
    data = dataset(np.random.default_rng(0).random((40, 3)) < 0.3)
    global_state = np.random.get_state()[1].copy()
    three = held_out(make_splits(data, repeats=3, seed=7))
    assert held_out(make_splits(data, repeats=2, seed=7)) == three[:10]
    assert three[:5] != three[5:10] != held_out(make_splits(data, seed=8))
    assert (np.random.get_state()[1] == global_state).all()
    code = (
        "import numpy as np; from chainforest.data import Dataset, make_splits\n"
        "y = np.random.default_rng(0).random((40, 3)) < 0.3\n"
        "data = Dataset('', '', np.eye(40), y, (), ())\n"
        "print([s.test.tolist() for s in make_splits(data, seed=7)])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{three[:5]}\n"


def test_time_order():
    y = np.arange(12) % 2
    (split,) = make_splits(dataset(y), holdout=0.25, ordered=True)
    assert (split.name, split.test.tolist()) == ("time", [9, 10, 11])
    folds = make_splits(dataset(y), folds=3, ordered=True)
    assert held_out(folds) == [[3, 4, 5], [6, 7, 8], [9, 10, 11]]
    assert [split.train.tolist() for split in folds] == [list(range(n)) for n in (3, 6, 9)]
    grouped = dataset(y, groups=np.arange(12) // 4)
    assert held_out(make_splits(grouped, holdout=0.25, ordered=True)) == [[8, 9, 10, 11]]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"folds": 2, "holdout": 0.5}, "only one"),
        ({"folds": 1}, "--folds"),
        ({"holdout": 20}, "--holdout"),
        ({"repeats": 0}, "--repeats"),
        ({"seed": -1}, "--seed"),
        ({"folds": 3}, "at least 3 groups, but the data has 2"),
        ({"holdout": 0.5, "ordered": True}, "share no group"),
    ],
)
def test_impossible_splits(keywords, message):
    with pytest.raises(InputError, match=message):
        make_splits(dataset([0, 1, 0, 1], groups=np.array([0, 1, 1, 0])), **keywords)


def test_validation_split():
    y, groups = np.arange(40) % 2, np.arange(40) // 4
    fit, validation = Splitter(y, groups).validation(0.2, seed=1)
    assert (len(fit), len(validation)) == (32, 8)
    assert not set(groups[fit]) & set(groups[validation])
    _, last = Splitter(y, times=np.arange(40)).validation(0.1, seed=1)
    assert last.tolist() == [36, 37, 38, 39]
    _, validation = Splitter(y, np.zeros(40)).validation(0.2, seed=1)
    assert np.bincount(y[validation]).tolist() == [4, 4]
