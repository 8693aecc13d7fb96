"""The user's own folds, as splits and within a split's training rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection

from chainforest.core.folds import validation_folds
from chainforest.data import load_dataset, make_splits
from chainforest.data.splitter import Splitter
from chainforest.data.user_folds import with_splitter
from chainforest.errors import InputError

ROWS = np.arange(120)
SITES = np.array(["10", "9", "b", "a"])[ROWS // 2 % 4]


def loaded(columns=(), **options):
    rows = pd.DataFrame({"x": np.sin(ROWS), "y": ROWS % 2, **dict(columns)})
    return load_dataset(rows, target="y", **options)


def by_column(values, **options):
    return loaded({"f": values}, fold_column="f", **options)


def pairs(data):
    return [(split.train.tolist(), split.test.tolist()) for split in make_splits(data)]


def listed(found):
    return [(sorted(train), sorted(test)) for train, test in found]


def test_a_column_splits_as_predefined_split_does_and_is_no_feature():
    numbers = np.array([10, -1, 9])[ROWS // 2 % 3]
    data = by_column(numbers)
    assert [split.name for split in make_splits(data)] == ["fold-9", "fold-10"]
    assert pairs(data) == listed(selection.PredefinedSplit(numbers).split())
    assert data.fingerprint == loaded().fingerprint


@pytest.mark.parametrize("spelling", ["-1.0", "\N{MINUS SIGN}1", "(1)"])
def test_minus_one_is_always_trained_on_however_it_is_written(spelling):
    assert pairs(by_column(np.where(ROWS < 100, spelling, "a"))) == listed([np.split(ROWS, [100])])


def test_a_splitter_gives_the_folds_that_it_gives_scikit_learn():
    groups = ROWS // 4 * 7 % 30  # which do not appear in their order
    splitter = selection.GroupKFold(4)
    data = with_splitter(loaded({"g": groups}, groups="g"), splitter, 0)
    assert pairs(data) == listed(splitter.split(ROWS, groups=groups))
    assert not data.doubts


def test_a_splitter_without_a_seed_takes_the_runs():
    splitter = selection.ShuffleSplit(3)
    first, again, other = (pairs(with_splitter(loaded(), splitter, seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert splitter.random_state is None


def test_folds_that_test_rows_again_are_repeats():
    data = with_splitter(loaded(), selection.RepeatedKFold(n_splits=2, n_repeats=3), 0)
    assert [split.repeat for split in make_splits(data)] == [0, 0, 1, 1, 2, 2]


def test_row_numbers_stay_right_when_rows_were_dropped():
    data, numbers = loaded(sample_weight=ROWS % 7 > 0), ROWS // 40
    fixed = selection.PredefinedSplit(numbers)
    for folds in (fixed, fixed.split(), [(numbers != k, numbers == k) for k in range(3)]):
        tested = [test for _, test in pairs(with_splitter(data, folds, 0))]
        assert tested == [np.flatnonzero(numbers[ROWS % 7 > 0] == k).tolist() for k in range(3)]
    left = selection.KFold(3)
    assert pairs(with_splitter(data, left, 0)) == listed(left.split(data.y))


def test_inner_folds_and_validation_rows_keep_the_folds_whole():
    sites = np.where(ROWS < 20, -1, ROWS // 2 % 8)
    train = make_splits(data := by_column(sites))[0].train
    inner, sites = Splitter.of(data).within(train), sites[train]
    folds = inner.inner_folds(5, 0)
    assert len(folds) == 5
    assert sum(len(held) for _, held in folds) == (sites >= 0).sum()
    for fit, held in [*folds, inner.validation(0.25, 0)]:
        assert not set(sites[fit]) & set(sites[held])
        assert -1 in sites[fit]


def test_a_methods_held_out_rows_keep_the_folds_whole_and_copies_together():
    sites = np.where(ROWS < 20, -1, ROWS // 2 % 4)
    train = make_splits(data := by_column(sites))[0].train
    context = Splitter.of(data).within(train).context
    for fit, held in validation_folds(data.y[train], 5, np.inf, 0, context):
        assert set(sites[train[fit]]) & set(sites[train[held]]) <= {-1}
    units = replace(Splitter.of(data), copies=np.where(ROWS == 22, 20, ROWS)).context.units
    assert units[20] == units[22] == units[28] != units[30]
    assert Splitter.of(by_column(np.minimum(sites, 0))).context is None


def test_folds_that_part_groups_are_a_doubt_and_inner_folds_still_keep_groups():
    data = loaded({"f": SITES, "g": ROWS // 4}, fold_column="f", groups="g")
    assert "put 30 of the groups on both sides" in data.doubts[0]
    for fit, held in Splitter.of(data).inner_folds(3, 0):
        assert not set(data.groups[fit]) & set(data.groups[held])


def test_folds_in_time_order_put_the_inner_folds_in_it():
    data = with_splitter(loaded(), selection.TimeSeriesSplit(3), 0)
    inner = Splitter.of(data).within(make_splits(data)[0].train)
    assert inner.context.times is not None
    assert [fit.max() < held.min() for fit, held in inner.inner_folds(3, 0)] == [True] * 3


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.where(ROWS == 3, None, SITES), {}, "row 4, column 'f': the fold is missing"),
        (1, {}, "every row has '1' in column 'f'"),
        (ROWS, {}, "120 values, and the limit is 100"),
        (ROWS % 2, {}, "fold-0 of column 'f' trains on class '1' alone"),
        (SITES, {"time": "x"}, "so --time cannot"),
        (SITES, {"test": pd.DataFrame({"x": [1], "y": [0]})}, "two ways to split"),
    ],
)
def test_a_bad_column_is_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        by_column(values, **options)


@pytest.mark.parametrize("other", [{"folds": 3}, {"holdout": 0.2}, {"ordered": 1}, {"repeats": 2}])
def test_other_ways_to_split_are_refused(other):
    with pytest.raises(InputError, match=f"from column 'f', so --{next(iter(other))} cannot"):
        make_splits(by_column(SITES), **other)


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([(ROWS[:61], ROWS[60:])], "both trains and tests on 1 of the rows, such as row 60"),
        ([(ROWS[:60], [120])], "names row 120"),
        ([([0, 1, 1], [2])], "a row twice"),
        ([(ROWS, [])], "no rows to test on"),
        (ROWS[:50] % 3, "PredefinedSplit"),
        (selection.PredefinedSplit(ROWS[:50] % 3), "for 50 rows, but data has 120"),
        ([], "no folds"),
        (selection.LeaveOneOut(), "over 100 folds"),
        (selection.GroupKFold(), "GroupKFold cannot split data: .*groups"),
        (selection.KFold, "not its class"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(InputError, match=message):
        with_splitter(loaded(), folds, 0)
