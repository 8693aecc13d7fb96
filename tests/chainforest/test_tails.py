"""The step before scaling, and the encoder's steps for constant columns and later dates."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from chainforest.data import FORMS, Encoder, Feature, TextFeature, load_dataset
from chainforest.data.columns.encoding.later_dates import has_drift
from chainforest.experiment import MethodEntry
from chainforest.portable.tails import Tails
from chainforest.running.estimators.contenders import make_contender
from chainforest.running.plan import fits
from chainforest.standard.scaling import ColumnScaler
from rbcc import BDClassifier, LogisticChainClassifier, PowersetSVMClassifier, RBCCClassifier
from rbcc.scaling import FeatureScaler
from tests.commands import ROOT
from tests.generators import labelled_rows

pytestmark = pytest.mark.filterwarnings("error")


def cells(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, np.float32)


def mixed_columns(n_rows, seed):
    random = np.random.default_rng(seed)
    normal, is_set = random.normal(size=n_rows), random.random(n_rows) < 0.2
    skewed = np.exp(3 * normal)
    columns = [normal + 9, is_set, is_set * normal, skewed, is_set * skewed, 2023 + is_set]
    return np.column_stack(columns).astype(np.float32)


def test_ordinary_columns_and_zeros_stay_and_skewed_ones_keep_their_order():
    X = mixed_columns(500, 0)
    tamed = Tails.learn(X).transform(X)
    np.testing.assert_array_equal(tamed[:, :3], X[:, :3])
    assert abs(stats.skew(tamed[:, 3])) < 1 < 10 < stats.skew(X[:, 3])
    assert (np.diff(tamed[np.argsort(X[:, 3]), 3]) >= 0).all()
    np.testing.assert_array_equal(tamed[:, 4] != 0, X[:, 4] != 0)
    np.testing.assert_array_equal(tamed[:, 5], X[:, 1])


def test_how_the_rows_are_stored_changes_nothing():
    X, new = mixed_columns(500, 0), 1e3 * mixed_columns(50, 1)
    new[::3] = 0
    expected = Tails.learn(X).transform(new)
    found = Tails.learn(sparse.csr_array(X)).transform(sparse.csr_array(new))
    np.testing.assert_array_equal(found.toarray(), expected)
    assert found.nnz == np.count_nonzero(expected)


def test_two_clusters_stay_apart():
    X = np.random.default_rng(0).normal(size=(400, 1)).astype(np.float32)
    X[:40] += 12
    tamed = (tails := Tails.learn(X)).transform(X)
    assert len(tails.skewed)
    assert tamed[:40].min() - tamed[40:].max() > 0.3 * tamed.std()


@pytest.mark.parametrize("usual", [0, 2023])
def test_a_rare_value_is_not_blown_up(usual):
    X = np.float32(usual + (np.arange(400) < 2))[:, None]
    for scaler in (ColumnScaler(), FeatureScaler("deviation", robust=True)):
        assert np.ptp(cells(scaler.fit(X).transform(X))) == 1
    assert np.ptp(Encoder([Feature("year")], "scaled").fit(X).transform(X)) < 3.5


@pytest.mark.parametrize(
    "estimator",
    [
        BDClassifier.paper(epochs=1),
        LogisticChainClassifier(robust=False),
        PowersetSVMClassifier(robust=False),
    ],
)
def test_the_papers_rows_get_their_columns_as_before(estimator):
    X, Y = labelled_rows()
    found = estimator.fit(skewed := np.exp(3 * X), Y).scaler_.transform(2 * skewed)
    assert np.corrcoef(found[:, 0], skewed[:, 0])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("form", FORMS)
def test_no_form_shows_a_change_in_what_was_constant(form, container):
    texts = ("the same words", "other words")
    features = [Feature("x"), Feature("five"), Feature("zero"), Feature("empty")]
    features += [Feature("flag", ("0", "1")), Feature("site", ("a", "b", "c"))]
    X = np.tile(np.float32([0, 5, 0, np.nan, 0, 1, 0]), (12, 1))
    X[:, 0] = np.arange(12)
    encoder = Encoder([*features, TextFeature("note", texts)], form)
    encoder.fit_transform(container(X), np.arange(12) % 2)
    for others in ([0, 9, 3, 1, 0, 1], [np.nan] * 6, [7, -1, 0, 1, 2, 1]):
        new = np.hstack([X[:, :1], np.tile(np.float32(others), (12, 1))])
        found, expected = (cells(encoder.transform(container(rows))) for rows in (new, X))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("drifts", [False, True])
def test_a_later_date_becomes_one_of_training(drifts, container):
    days = pd.date_range("2023-01-01", periods=3 * 365).to_series(index=range(3 * 365))
    y = days > "2023-09-01" if drifts else days.index % 2
    data = load_dataset(pd.DataFrame({"day": days.mask(days.index % 50 == 7)}), y)
    train, later = data.X[:365], data.X[-365:]
    encoder = Encoder(data.features, "frame").fit(container(train), data.y[:365])
    known, found = (cells(encoder.transform(container(rows))) for rows in (train, later))
    is_dated, is_known = ~np.isnan(later[:, 0]), ~np.isnan(train[:, 0])
    np.testing.assert_array_equal(known[is_known], train[is_known])
    assert np.isin(found[is_dated, 0], train[:, 0]).all()
    assert (len(np.unique(found[is_dated, 0])) == 1) == drifts
    np.testing.assert_array_equal(found[is_dated][:, [2, 4]], later[is_dated][:, [2, 4]])


def test_chance_is_seldom_taken_for_drift():
    random = np.random.default_rng(0)
    tables = (random.normal(size=(150, 6)) for _ in range(300))
    assert sum(has_drift(X[:, 0], X[:, 1:], X[:, 1] > X[:, 2]) for X in tables) <= 6


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("column", "is_touched"),
    [
        (list("ab" * 15), False),
        (1.5 * (np.arange(30) == 3), False),
        (1.5 * (np.arange(30) == 25), True),
        ([*"ab" * 9, "a", "c", *"abccc" * 2], True),
        (pd.date_range("2024", periods=30), True),
    ],
)
def test_no_fit_or_dag_of_an_earlier_encoding_is_reused(column, is_touched, container, monkeypatch):
    """The last three are constant in training, have a rare category there, and are dates."""
    data = load_dataset(pd.DataFrame({"x": np.sin(range(30)), "k": column}), [0, 1] * 15)
    data = replace(data, X=container(data.X))

    def keys():
        rows = fits.Partition(data, np.arange(20), np.arange(20, 30))
        return {rows.key, rows.dag_key(RBCCClassifier().dag_request())}

    now = keys()
    monkeypatch.setattr(fits, "ENCODING_REVISION", 2)
    assert len(now - keys()) == 2 * is_touched


def test_the_papers_recipe_scales_its_baselines_plainly():
    recipe = tomllib.loads((ROOT / "chainforest/recipes/rbcc-paper.toml").read_text())
    for entry in recipe["methods"]:
        entry = MethodEntry(**entry) if isinstance(entry, dict) else MethodEntry(method=entry)
        settings = make_contender(entry, "multi-label", ("a", "b")).estimator.get_params()
        assert not settings.get("robust")
        assert not settings.get("scale")


def test_a_sparse_row_costs_only_the_columns_that_it_fills(monkeypatch):
    random = np.random.default_rng(0)
    X = (np.exp(3 * random.normal(size=(200, 60))) * (random.random((200, 60)) < 0.2)).astype("f4")
    X[:, 0], X[:, 1] = -X[:, 0], X[:, 1] + 1
    tails, calls, interp = Tails.learn(X), [], np.interp
    assert len(tails.skewed) > 50
    np.testing.assert_array_equal(
        tails.transform(sparse.csr_array(X)).toarray(), tails.transform(X)
    )
    monkeypatch.setattr(np, "interp", lambda *args: calls.append(None) or interp(*args))
    tails.transform(sparse.csr_array(X[:1]))
    assert len(calls) <= np.count_nonzero(X[0]) + 1
