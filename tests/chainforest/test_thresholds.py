"""Predicting two classes with another threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

import chainforest
from chainforest import InputError, load_dataset, load_model
from stacking import ForestClassifier
from tests.commands import in_process, table
from tests.model_fixtures import FIXTURES, fitted_model

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(400, 2)), columns=["a", "b"])
ROWS["y"] = ROWS["a"] + RANDOM.normal(size=400) > 0.7
DATA = load_dataset(ROWS[:200], target="y")


@pytest.fixture(scope="module")
def model():
    return replace(fitted_model("forest", ForestClassifier(n_estimators=10), DATA), positive="true")


@pytest.mark.parametrize("threshold", [0, 0.3, 0.7, np.float64(0.9), 1])
def test_the_positive_class_needs_at_least_the_threshold(model, threshold):
    votes = (10 * model.predict_proba(ROWS)["true"]).round()
    assert (votes == 10 * threshold).any()
    assert model.predict(ROWS, threshold=threshold)["y"].equals(votes >= 10 * threshold)
    other = model.predict(ROWS, threshold=threshold, positive=False)["y"]
    assert other.equals(10 - votes < 10 * threshold)


def test_an_exported_model_keeps_the_runs_positive_class_metric_and_rows(tmp_path, plain_executor):
    ROWS.to_csv(data := tmp_path / "data.csv", index=False)
    options = {"target": "y", "methods": ["linear"], "metric": "f1", "positive": False}
    run = chainforest.run(data, tmp_path / "run", holdout=0.3, **options)
    chainforest.export(run.path, saved := tmp_path / "model")
    model = load_model(saved)
    assert model.decision
    assert model.positive == table(run.path, "datasets")["positive"][0] == "False"
    printed = in_process("predict", saved, data, "--threshold", 0.9).stdout.split()
    expected = np.where(model.predict_proba(ROWS)["False"] >= 0.9, "False", "True")
    assert printed == ["y", *expected]
    explained = in_process("explain", saved, data)
    assert "fall in F1" in explained.stdout
    assert "trained on all 400 of these rows" in explained.stderr


@pytest.mark.parametrize("threshold", [-0.1, 30, np.nan, "0.3", True])
def test_a_threshold_is_a_probability(model, threshold):
    with pytest.raises(InputError, match="a probability from 0 to 1"):
        model.predict(ROWS, threshold=threshold)


def test_a_model_that_cannot_take_a_threshold_says_why(model):
    for unfit, options, message in [
        (replace(model, positive=None), {}, "needs --positive: one of 'false', 'true'"),
        (model, {"positive": "maybe"}, "maybe is not one of the classes"),
        (model, {"positive": True, "threshold": None}, "names the class for --threshold"),
        (fitted_model("svc", LinearSVC(), DATA), {}, "svc gives none"),
        (load_model(FIXTURES / "models-1/multi-class-forest.model"), {}, "this one has 3"),
        (load_model(FIXTURES / "models-2/multi-label-linear.model"), {}, "predicts labels"),
    ]:
        with pytest.raises(InputError, match=message):
            unfit.predict(ROWS, **{"threshold": 0.3, **options})
    done = in_process("predict", "m", "f", "--threshold", 0.3, "--probabilities", expect=2)
    assert "Leave out --probabilities" in done.stderr


@pytest.mark.parametrize(("threshold", "positive"), [(0, None), (0.7, None), (0.3, False)])
def test_a_saved_threshold_decides_as_the_flag_does(model, tmp_path, threshold, positive):
    model.with_threshold(threshold, positive).save(tmp_path / "model")
    saved = load_model(tmp_path / "model")
    expected = model.predict(ROWS, threshold=threshold, positive=positive, with_probabilities=True)
    assert saved.predict(ROWS, with_probabilities=True).equals(expected)
    assert saved.predict(ROWS)["y"].equals(expected["y"])


def test_a_promise_is_that_of_the_threshold_in_use_or_is_dropped(tmp_path, plain_executor):
    options = {"target": "y", "methods": ["linear"], "quiet": True}
    usual = chainforest.fit(ROWS, metric="f1", **options)
    everyone = pytest.warns(UserWarning, match="Nothing was learned|another --threshold")
    with everyone:
        model = chainforest.fit(ROWS, metric="accuracy", threshold=0, **options)
    assert model.expected.score == pytest.approx(ROWS["y"].mean())
    with everyone:
        assert chainforest.fit(ROWS, like=model, quiet=True).predict(ROWS)["y"].all()
    assert usual.expected
    assert not usual.with_threshold(0.2).expected
    assert replace(usual, metric="roc_auc").with_threshold(0.2).expected

    run = chainforest.run(DATA, tmp_path / "run", methods=["linear"], holdout=0.3, quiet=True)
    done = in_process("export", run.path, "--out", saved := tmp_path / "model", "--threshold", 0.2)
    assert "'true' from a probability of 0.2, as asked. The run did not score" in done.stdout
    model = load_model(saved)
    assert model.predict(ROWS)["y"].equals(model.predict_proba(ROWS)["true"] >= 0.2)
    found = model.evaluate(ROWS[200:], quiet=True)
    assert np.isnan(found["promised"][0])
    assert "from a probability of 0.2" in found.attrs["summary"]
    with pytest.raises(InputError, match="LinearSVC gives none"):
        chainforest.fit(DATA, methods=LinearSVC(), threshold=0.2)
    with pytest.raises(InputError, match="is for two classes"):
        chainforest.fit(ROWS.assign(y=np.arange(400) % 3), threshold=0.2, **options)
