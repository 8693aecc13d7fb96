"""Copies of a row stay on one side of every split. Rows that must repeat do not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from chainforest.data import load_dataset, make_splits, splitter
from chainforest.data.diagnostics.copies import copies_in
from chainforest.data.splitter import Splitter

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
WORDS = np.array(["card", "lost", "please", "transfer", "my", "account", "help", "money", "new"])


def codes(rng, rows, columns, levels, shares=None):
    return pd.DataFrame(rng.choice(levels, (rows, columns), p=shares)).astype(str).radd("c")


def with_gaps(rng):
    return np.where(rng.random((100, 6)) < 0.2, np.nan, rng.normal(size=(100, 6)))


def repeated(X, rng, times=3):
    """The data set, and for each of its rows the one that it was made from."""
    origin = rng.permutation(np.tile(np.arange(X.shape[0]), times))
    X = X.iloc[origin].reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[origin]
    return X, rng.integers(2, size=origin.max() + 1)[origin], origin


def is_apart(origin, train, test):
    return not set(origin[train]) & set(origin[test])


TABLES = {
    "measurements": lambda rng: rng.normal(size=(100, 5)).round(3),
    "two columns": lambda rng: rng.normal(size=(100, 2)),
    "gaps": with_gaps,
    "many categories": lambda rng: codes(rng, 100, 12, 4),
    "bits": lambda rng: rng.integers(2, size=(100, 40)),
    "sparse": lambda rng: sparse.csr_array(1.0 * (rng.random((100, 2000)) < 0.02)),
    "text": lambda rng: pd.DataFrame({"t": [" ".join(rng.choice(WORDS, 7)) for _ in range(150)]}),
}


@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("table", TABLES)
def test_copies_stay_together_in_splits_inner_folds_and_validation(table, times):
    rng = np.random.default_rng(0)
    X, y, origin = repeated(TABLES[table](rng), rng, times)
    data = load_dataset(X, y)
    for split in [*make_splits(data), *make_splits(data, holdout=0.3)]:
        assert is_apart(origin, split.train, split.test)
        assert len(split.train) + len(split.test) == len(y)
        inner = Splitter.of(data).within(split.train)
        for fit, held in [*inner.inner_folds(5, 0), inner.validation(0.25, 0)]:
            assert is_apart(origin[split.train], fit, held)
    assert abs(len(split.test) / len(y) - 0.3) < 0.03
    assert abs(y[split.test].mean() - y.mean()) < 0.05


def nested(rng):
    fine = rng.integers(12, size=(600, 3))
    return pd.DataFrame(np.c_[fine, fine // 4, fine % 2]).astype(str).radd("c")


MUST_REPEAT = {
    "few cells": lambda rng: codes(rng, 300, 5, 2),
    "half of the rows": lambda rng: codes(rng, 300, 5, 3),
    "a few rows": lambda rng: codes(rng, 500, 5, 8),
    "uneven": lambda rng: codes(rng, 800, 5, 4, [0.7, 0.2, 0.07, 0.03]),
    "one-hot": lambda rng: pd.get_dummies(codes(rng, 600, 5, 4)),
    "cities with their countries": nested,
    "votes by party": lambda rng: (rng.random((400, 16)) < 0.12) ^ rng.integers(2, size=(400, 1)),
    "one column": lambda rng: codes(rng, 600, 1, 50),
    "ages and counts": lambda rng: np.c_[rng.integers(18, 80, 900), rng.poisson(2, 900)],
    "a row of zeros": lambda rng: rng.normal(size=(300, 8)) * (rng.random((300, 1)) < 0.7),
}


@pytest.mark.parametrize("table", MUST_REPEAT)
def test_rows_that_must_repeat_keep_their_splits(table):
    for seed in range(5):
        X = MUST_REPEAT[table](rng := np.random.default_rng(seed))
        data = load_dataset(X, rng.integers(2, size=len(X)))
        assert pd.DataFrame(X).duplicated().any()
        assert copies_in(data) is None
    for ours, plain in zip(make_splits(data), make_splits(data, split_copies=True), strict=True):
        np.testing.assert_array_equal(ours.test, plain.test)


def test_copies_with_new_ids_or_other_labels_are_copies():
    rng = np.random.default_rng(0)
    X, _, origin = repeated(pd.DataFrame(rng.normal(size=(100, 4))), rng)
    data = load_dataset(X.assign(order=np.arange(300)), rng.integers(2, size=(300, 3)))
    assert all(is_apart(origin, split.train, split.test) for split in make_splits(data))


def test_an_oversampled_class_and_a_single_pair_are_found():
    X = np.random.default_rng(0).normal(size=(200, 4))
    y = 1 * (np.arange(200) < 10)
    for origin in (np.r_[:200, np.repeat(np.arange(10), 20)], np.r_[:200, 50]):
        np.testing.assert_array_equal(copies_in(load_dataset(X[origin], y[origin])), origin)


def test_many_copies_are_dealt_without_weighing_each(monkeypatch):
    monkeypatch.setattr(splitter, "_MOST_WEIGHED", 10)
    data = load_dataset(INPUTS / "repeated-noise.csv")
    for split in make_splits(data):
        assert len(split.test) == 60
        assert is_apart(data.X[:, 0] + 10 * data.X[:, 1], split.train, split.test)


@pytest.mark.parametrize("n_groups", [5, 150])
def test_groups_stay_whole_beside_copies(n_groups):
    """Five groups that share copies cannot be joined, so there the copies leave training."""
    rng = np.random.default_rng(0)
    origin, groups = np.r_[:280, :20], rng.integers(n_groups, size=300)
    data = load_dataset(rng.normal(size=(280, 4))[origin], origin % 2, groups=groups)
    splits = make_splits(data)
    assert sum(len(split.test) for split in splits) == 300
    for split in splits:
        assert is_apart(origin, split.train, split.test)
        assert is_apart(groups, split.train, split.test)
        assert 40 <= len(split.test) <= 80


def test_copies_never_move_a_cut_in_time():
    origin = np.r_[:190, :10]
    data = load_dataset(np.random.default_rng(0).normal(size=(190, 4))[origin], origin % 2)
    (split,) = make_splits(data, holdout=0.3, ordered=True)
    assert split.test.tolist() == list(range(140, 200))
    assert split.train.tolist() == list(range(10, 140))


def test_a_test_file_keeps_its_split_and_its_repeats_are_named():
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    data = load_dataset(X[:40], y[:40], test=(X[38:], y[38:]))
    (split,) = make_splits(data)
    assert (len(split.train), len(split.test)) == (40, 22)
    assert data.warnings[0].startswith("2 test rows repeat a training row, out of 22")


def test_one_flag_gives_the_plain_splits():
    data = load_dataset(INPUTS / "repeated-noise.csv")
    distinct = load_dataset(np.random.default_rng(0).normal(size=data.X.shape), data.y)
    for ours, plain in zip(
        make_splits(data, split_copies=True), make_splits(distinct), strict=True
    ):
        np.testing.assert_array_equal(ours.test, plain.test)


@pytest.mark.parametrize("times", [2, 3])
def test_a_table_of_categories_that_stands_several_times_is_copies(times):
    rng = np.random.default_rng(0)
    X, y, origin = repeated(codes(rng, 300, 5, 4), rng, times)
    assert all(is_apart(origin, s.train, s.test) for s in make_splits(load_dataset(X, y)))


def test_a_designed_experiment_has_no_copies():
    levels = np.tile(np.indices((2, 3, 4)).reshape(3, -1).T, (4, 1))
    assert copies_in(load_dataset(levels, levels.sum(axis=1) % 2)) is None


def test_an_oversampled_class_is_found_among_categories():
    rng = np.random.default_rng(0)
    X = codes(rng, 300, 3, 4).assign(age=rng.integers(18, 80, 300))
    origin = np.r_[:300, rng.integers(30, size=240)]
    copies = copies_in(load_dataset(X.iloc[origin], 1 * (origin < 30)))
    assert (copies[300:] == copies[origin[300:]]).mean() > 0.9


def test_copies_of_rows_with_a_few_rare_words_are_found():
    rng = np.random.default_rng(0)
    words = rng.integers(2000, size=(300, 4)).ravel()
    X = sparse.csr_array((np.ones(1200), (np.arange(1200) // 4, words)))
    origin = np.r_[:300, :60]
    np.testing.assert_array_equal(copies_in(load_dataset(X[origin], origin % 2)), origin)


@pytest.mark.parametrize("levels", [(400,), (60, 20)])
def test_wide_one_hot_rows_must_repeat(levels):
    rng = np.random.default_rng(0)
    drawn = rng.integers(levels, size=(1500, len(levels)))
    X = pd.get_dummies(pd.DataFrame(drawn).astype(str))
    assert copies_in(load_dataset(X, drawn[:, 0] % 2)) is None


def test_a_few_texts_that_stand_three_times_are_copies():
    rng = np.random.default_rng(0)
    X, y, origin = repeated(TABLES["text"](rng)[:40], rng)
    assert all(is_apart(origin, s.train, s.test) for s in make_splits(load_dataset(X, y)))


def test_a_class_made_of_one_rows_copies_is_named():
    origin = np.r_[:80, [0] * 30]
    data = load_dataset(np.random.default_rng(0).normal(size=(80, 3))[origin], 1 * (origin == 0))
    assert any("Class '1' has one row, copies aside, too few" in w for w in data.warnings)


@pytest.mark.parametrize("prefix", ["s", ""])
@pytest.mark.parametrize(
    "shops", [np.arange(120) % 30, np.random.default_rng(0).integers(30, size=150)]
)
def test_a_shop_beside_its_region_is_no_id_and_makes_no_copies(shops, prefix):
    frame = pd.DataFrame({"shop": shops, "region": shops % 5, "large": shops // 20})
    data = load_dataset(frame.astype(str).radd(prefix), shops % 2)
    assert copies_in(data) is None
    assert data.id_columns == ()
