"""What every method promises about rows that differ from those of training."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

import chainforest
from chainforest.experiment import MethodEntry
from chainforest.methods import ENSEMBLES, METHODS, find_method
from chainforest.models.saving import save_model
from chainforest.running.estimators.contenders import make_contender
from tests.estimators import quick
from tests.model_fixtures import FIXTURES, fitted_model, small_ensemble

SMALL = {"n_estimators": 12, "folds": 2, "max_layers": 2, "n_networks": 1, "epochs": 10}
SMALL |= {"learning_rate": 0.02, "dropout": 0.0}
CONSTANTS = {"rate": 0.25, "zero": 0.0, "site": "north", "as_of": "2024-03-31", "empty": np.nan}
CHANGED = {"rate": np.nan, "zero": 1e6, "site": "south", "as_of": "2024-04-30", "empty": 7.0}
TWO_YEARS = pd.Timedelta(days=730)
SCALING = ("linear", "svm", "discriminant", "mlp", "kernel-ridge", "blend")
SCALING += ("powerset-svm", "chain-lr", "rbcc", "bd")


def each(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda m: f"{m.kind}-{m.name}")


each_that_scales = each([method for method in METHODS if method.name in SCALING])


def customers(n_rows, seed, days=90, unit="D"):
    """`x1` tells the class, and all else is noise."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    rows = pd.DataFrame(random.normal(size=(n_rows, 3)) + np.outer(y, [0, 2.6, 0])).add_prefix("x")
    passed = pd.to_timedelta(random.uniform(0, days, n_rows), "D").floor(unit)
    return rows.assign(signup=pd.Timestamp("2023-01-01") + passed), y


def dataset(rows, y, kind):
    labels = pd.get_dummies(y, dtype=int).add_prefix("is ")
    return chainforest.load_dataset(rows, labels if kind == "multi-label" else y)


def trained(method, rows, y):
    data = dataset(rows, y, method.kind)
    return fitted_model(method.name, quick(method, SMALL), data, method.input)


def accuracy(model, rows, y):
    truth = pd.get_dummies(y) if model.kind == "multi-label" else pd.DataFrame(y)
    return (model.predict(rows).to_numpy() == truth.to_numpy()).all(axis=1).mean()


def assert_keeps_its_score(model):
    rows, y = customers(600, seed=1)
    rows = rows.assign(**CONSTANTS)
    pd.testing.assert_frame_equal(
        model.predict_proba(rows.assign(**CHANGED)), model.predict_proba(rows), check_exact=True
    )
    now, later = (
        accuracy(model, x, y) for x in (rows, rows.assign(signup=rows.signup + TWO_YEARS))
    )
    assert now > (0.4 if model.method == "majority" else 0.8)
    assert later >= now - 0.04


@each(METHODS)
def test_a_constant_column_has_no_effect_and_a_later_noise_date_little(method):
    rows, y = customers(150, seed=0)
    assert_keeps_its_score(trained(method, rows.assign(**CONSTANTS), y))


@each(ENSEMBLES)
def test_so_it_is_for_an_exported_ensemble(method, tmp_path, plain_executor):
    rows, y = customers(150, seed=0)
    data = dataset(rows.assign(**CONSTANTS), y, method.kind)
    small_ensemble(method, data, tmp_path / "model")
    model = chainforest.load_model(tmp_path / "model")
    assert len(model.encoder.dates_.steady)
    assert_keeps_its_score(model)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "form"),
    [
        (make_pipeline(StandardScaler(), KNeighborsClassifier(15)), "dense"),
        (make_pipeline(MaxAbsScaler(), KNeighborsClassifier(15)), "sparse"),
        (MLPClassifier(8, learning_rate_init=0.05, max_iter=40, random_state=0), "scaled"),
    ],
)
def test_so_it_is_for_a_users_estimator_once_saved(estimator, form, tmp_path):
    rows, y = customers(150, seed=0)
    data = dataset(rows.assign(**CONSTANTS), y, "multi-class")
    save_model(fitted_model("user", estimator, data, form), tmp_path / "model", {})
    assert_keeps_its_score(chainforest.load_model(tmp_path / "model", trust_code=True))


@pytest.mark.parametrize("name", ["discriminant", "forest", "svm"])
@pytest.mark.parametrize(("days", "unit"), [(370, "s"), (1000, "D"), (20, "s"), (2, "s")])
def test_noise_dates_of_any_span(name, days, unit):
    """In 370 days, a few rows have the last year to themselves."""
    model = trained(find_method(name, "multi-class"), *customers(200, 0, days, unit))
    rows, y = customers(600, 1, days, unit)
    for shift in (TWO_YEARS, -2 * TWO_YEARS):
        moved = rows.assign(signup=rows.signup + shift)
        assert accuracy(model, moved, y) >= accuracy(model, rows, y) - 0.04


RULES = {
    "a change of level": lambda rows, y: y | (rows.signup > "2024-09-01"),
    "a change of effect": lambda rows, y: y ^ (rows.signup > "2024-03-01"),
    "weekends": lambda rows, y: rows.signup.dt.day_of_week > 4,
    "summers": lambda rows, y: rows.signup.dt.month.between(6, 8),
    "nights": lambda rows, y: rows.signup.dt.hour < 7,
}


@pytest.mark.parametrize(
    ("name", "rule"), [*product(["lightgbm"], RULES), *product(["svm"], list(RULES)[:3])]
)
def test_what_a_date_tells_holds_for_later_dates(name, rule):
    (rows, y), (later, y_later) = (customers(n, n, 730, "s") for n in (600, 300))
    later.signup += TWO_YEARS
    model = trained(find_method(name, "multi-class"), rows, RULES[rule](rows, y).astype(int))
    assert accuracy(model, later, RULES[rule](later, y_later).astype(int)) > 0.8


@each_that_scales
def test_a_far_value_counts_as_the_farthest_in_training(method):
    (rows, y), (later, y_later) = customers(200, seed=0), customers(400, seed=1)
    model = trained(method, rows.drop(columns="signup"), y)
    far, farthest = later.assign(x0=1e4), later.assign(x0=rows.x0.max())
    pd.testing.assert_frame_equal(model.predict_proba(far), model.predict_proba(farthest))
    assert accuracy(model, far, y_later) > 0.7


@pytest.mark.parametrize("name", ["discriminant", "linear", "svm"])
@pytest.mark.parametrize(("usual", "rare"), [("north", "south"), (3.0, 7.0)])
@pytest.mark.parametrize(("n_rows", "n_rare"), [(150, 2), (1000, 12)])
def test_a_value_that_few_training_rows_had_may_become_the_usual_one(
    name, usual, rare, n_rows, n_rare
):
    (rows, y), (later, y_later) = customers(n_rows, seed=0), customers(400, seed=1)
    rows = rows.drop(columns="signup").assign(site=usual)
    rows.loc[: n_rare - 1, "site"] = rare
    model = as_in_a_run(name, chainforest.load_dataset(rows, y))
    assert accuracy(model, later.assign(site=rare), y_later) > 0.8


def credit_table(n_rows, seed, shape):
    random = np.random.default_rng(seed)
    causes = random.normal(size=(n_rows, 4))
    y = (causes[:, :3].sum(axis=1) + random.logistic(size=n_rows) / 2 > 1).astype(int)
    is_odd = random.random(causes.shape) < 0.03
    columns = {
        "huge ratios": (3 + causes) * np.where(is_odd, 10 ** random.uniform(2, 5, causes.shape), 1),
        "sentinels": np.where(is_odd, -9999, causes),
        "amounts": np.exp(3 * causes),
        "mostly zero": np.where(is_odd, 1e5, (causes - 0.1).clip(0)),
    }
    return pd.DataFrame(columns[shape]).add_prefix("x"), y


def roc_auc(model, rows, y):
    return roc_auc_score(y, model.predict_proba(rows).iloc[:, 1])


@each_that_scales
@pytest.mark.parametrize("shape", ["huge ratios", "sentinels", "amounts", "mostly zero"])
def test_skewed_columns_suit_a_method_that_scales(method, shape):
    model = trained(method, *credit_table(300, 0, shape))
    assert roc_auc(model, *credit_table(600, 1, shape)) > 0.82


def test_the_scaled_form_suits_skewed_columns():
    data = chainforest.load_dataset(*credit_table(300, 0, "huge ratios"))
    model = fitted_model("user", SVC(), data, "scaled")
    assert accuracy(model, *credit_table(600, 1, "huge ratios")) > 0.78


def as_in_a_run(name, data):
    contender = make_contender(MethodEntry(method=name), data.kind, data.labels, data.has_text)
    return fitted_model(name, contender.build(0, {}), data, contender.form)


def read(name):
    rows = pd.read_csv(FIXTURES / f"inputs/{name}.csv")
    return rows, rows.pop("y" if "y" in rows else rows.columns[-1])


@pytest.mark.parametrize("name", ["linear", "svm", "kernel-ridge", "discriminant", "mlp"])
def test_a_text_of_few_ngrams_is_still_a_text(name):
    model = as_in_a_run(name, chainforest.load_dataset(*read("few-ngrams")))
    assert model.estimator.scaler_.is_text == (model.encoder.form == "sparse")
    assert accuracy(model, *read("few-ngrams-new")) > 0.98


@each([method for method in METHODS if method.kind == "multi-label" and method.name in SCALING])
def test_words_that_every_training_text_has_are_not_missed(method):
    data = dataset(*read("few-ngrams"), method.kind)
    model = fitted_model(method.name, quick(method, SMALL), data, method.text_input)
    assert accuracy(model, *read("few-ngrams-new")) > 0.98


@pytest.mark.parametrize("name", ["linear", "kernel-ridge", "powerset-svm", "chain-lr"])
def test_nor_are_words_that_nearly_every_text_has(name):
    rows, y = read("few-ngrams")
    rows.loc[:1, "msg"] = rows.msg[:2].str.replace("the | here", "", regex=True)
    model = as_in_a_run(name, dataset(rows, y, "multi-label"))
    assert accuracy(model, *read("few-ngrams-new")) > 0.95


@pytest.mark.parametrize("name", ["linear", "svm", "discriminant"])
@pytest.mark.parametrize("file", ["constant-date", "noise-date"])
def test_a_date_that_tells_nothing_costs_nothing(name, file):
    rows, y = read(file)
    without, with_date = (
        accuracy(as_in_a_run(name, chainforest.load_dataset(x, y)), *read(f"{file}-new"))
        for x in (rows[["x0", "x1", "x2"]], rows)
    )
    assert with_date >= without - 0.04


def test_a_sentinel_does_not_spoil_its_column():
    rows, y = read("sentinel-9999")
    model = as_in_a_run("linear", chainforest.load_dataset(rows[:110], y[:110]))
    assert accuracy(model, rows[110:], y[110:]) > 0.9


def test_the_mlp_soon_stops_on_easy_rows(monkeypatch):
    checks, step = [], MLPClassifier.partial_fit

    def counted(*args, **options):
        checks.append(None)
        return step(*args, **options)

    monkeypatch.setattr(MLPClassifier, "partial_fit", counted)
    rows, y = read("easy-rows")
    model = as_in_a_run("mlp", chainforest.load_dataset(rows, y))
    assert len(checks) < 100
    assert accuracy(model, rows, y) == 1
