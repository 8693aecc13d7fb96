"""A model says in which columns many new rows lie outside what training saw."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier

from chainforest import InputError, load_dataset, load_model
from chainforest.data import Conventions, Feature, ReadingWarning
from chainforest.models.ranges import Ranges
from chainforest.models.saving import save_model
from tests import commands
from tests.model_fixtures import exported_model

pytestmark = pytest.mark.filterwarnings("error")


def customers(n_rows, seed=1, year=2023):
    random = np.random.default_rng(seed)
    days = pd.to_timedelta(random.integers(365, size=n_rows), "D")
    return pd.DataFrame(
        {
            "income": np.exp(random.normal(10, 1, n_rows)),
            "depth": np.where(random.random(n_rows) < 0.3, np.nan, random.normal(size=n_rows)),
            "visits": random.poisson(0.5, n_rows),
            "plan": random.choice(["basic", "team", "pro"], n_rows),
            "signup": pd.Timestamp(year, 1, 1) + days,
        }
    )


def trained(X, path):
    data = load_dataset(X, np.arange(X.shape[0]) % 2)
    save_model(exported_model("majority", DummyClassifier(), data), path, {})
    return load_model(path)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    trained(customers(300, seed=0), path := tmp_path_factory.mktemp("ranges") / "model")
    return path


def warning_for(apply, rows):
    with pytest.warns(ReadingWarning) as caught:
        apply(rows)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


def test_later_dates_are_named_without_their_calendar_parts(path):
    model, rows = load_model(path), customers(40, year=2025)
    for apply in (model.predict, model.predict_proba):
        assert "training rows in column 'signup' (40 later). " in warning_for(apply, rows)
    assert "(40 earlier)" in warning_for(model.predict, customers(40, year=2020))


def test_columns_are_named_by_how_many_rows_lie_outside(path):
    rows = customers(200).assign(visits=-1)
    rows.loc[:49, "income"] += 1e7
    found = warning_for(load_model(path).predict, rows.to_dict("records"))
    assert "columns 'visits' (200 lower), 'income' (5" in found


def test_the_command_warns_too(path, tmp_path):
    customers(40, year=2025).to_csv(tmp_path / "new.csv", index=False)
    printed = commands.in_process("predict", path, tmp_path / "new.csv")
    assert printed.stderr.startswith("Warning: Many of the 40 rows lie outside")


@pytest.mark.parametrize("n_trained", [12, 60, 2000])
def test_rows_like_the_training_rows_are_quiet_in_batches_of_any_size(n_trained):
    random, features = np.random.default_rng(0), [Feature("")] * 30
    n_warnings = 0
    for n_rows in [1, 3, 5, 10, 50, 1000] * 30:
        X = np.exp(random.normal(size=(n_trained + n_rows, 30))).astype(np.float32)
        ranges = Ranges.learn(X[:n_trained], features, Conventions())
        n_warnings += bool(ranges.warning(X[n_trained:], features, Conventions()))
    assert n_warnings <= 1


def test_a_few_stray_rows_are_not_many(path):
    model, rows = load_model(path), customers(200)
    rows.loc[:5, "income"] = 1e9
    for batch in (rows, rows[:1], rows[4:20]):
        assert len(model.predict(batch)) == len(batch)


def test_longer_lists_of_tags_are_not_out_of_range(tmp_path):
    model = trained(pd.DataFrame({"genres": ["a|b", "b|c", "c|a"] * 20}), tmp_path / "model")
    assert len(model.predict(pd.DataFrame({"genres": ["a|b|c"] * 20}))) == 20


def test_a_model_does_not_hold_one_rows_value_as_a_bound(tmp_path):
    rows = customers(300)[["income"]].clip(upper=90_000)
    rows.loc[:2, "income"] = [9_876_543, 123_456, 1_234]
    ranges = trained(rows, tmp_path / "model").ranges
    assert (ranges.low.tolist(), ranges.high.tolist()) == ([0], [130_000])


def test_sparse_and_dense_rows_have_the_same_ranges_and_warnings(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 12)) * (random.random((80, 12)) < np.linspace(0, 1, 12))
    X[:, -1], X[::7, 5] = X[:, -1] + 9, np.nan
    new = X * np.where(np.arange(12) == 11, 0, 1) + 50 * (np.arange(12) < 6)
    with warnings.catch_warnings(action="ignore"):
        models = [trained(rows, tmp_path / "model") for rows in (X, sparse.csr_array(X))]
    np.testing.assert_equal(*(vars(model.ranges) for model in models))
    (found,) = {warning_for(m.predict, r) for m in models for r in (new, sparse.csr_array(new))}
    assert "columns 1 (80 higher), 2 (80 higher)" in found
    assert "and 2 more" in found


def test_ranges_of_columns_that_the_model_lacks_are_refused(path, tmp_path):
    model = load_model(path)
    wrong = replace(model.ranges, columns=model.ranges.columns + 50)
    save_model(replace(model, ranges=wrong), tmp_path / "model", {})
    with pytest.raises(InputError, match=r"ranges\.npz is not valid"):
        load_model(tmp_path / "model")
