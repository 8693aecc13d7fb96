"""Runs keep whole predictions, and derive decisions and scores from them."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.svm import LinearSVC

import chainforest
from chainforest.core.metrics import METRICS, Metric
from tests.commands import table

FOREST = {"method": "forest", "params": {"n_estimators": 20}, "space": {"min_samples_leaf": [1, 9]}}
METHODS = [
    FOREST,
    {"name": "linear", "method": LogisticRegression()},
    {"name": "margins", "method": LinearSVC()},
    {"name": "bare", "method": OutputCodeClassifier(LinearSVC(), code_size=4)},
    "majority",
]


run = partial(chainforest.run, workers=1)  # a worker's imports cost more than all these fits


def churn():
    X, y = make_classification(400, 6, weights=[0.87], flip_y=0.05, class_sep=0.7, random_state=3)
    data = chainforest.load_dataset(X, np.where(y, "left", "stayed"), name="churn")
    return replace(data, train_rows=240)


@pytest.fixture(scope="module")
def first(plain_executor, tmp_path_factory):
    return run(churn(), tmp_path_factory.mktemp("run"), methods=METHODS, metric="roc_auc")


@pytest.fixture
def out(first, tmp_path):
    return shutil.copytree(first.path, tmp_path / "run")


def fits(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("store/fits/*")}


def test_scores_are_scikit_learns_on_the_stored_probabilities(first):
    datasets, results = table(first.path, "datasets"), first.results.set_index("method")
    assert (list(datasets["labels"][0]), datasets["positive"][0]) == (["left", "stayed"], "left")
    assert first.leaderboard["score"].dropna().is_monotonic_decreasing
    assert first.leaderboard["method"].tolist()[-2:] == ["majority", "bare"]
    by_method = dict(list(table(first.path, "predictions").groupby("method")))
    for method in ("forest", "linear"):
        rows = by_method[method]
        left, chances = rows["actual"].str[0] == "left", np.stack(rows["probabilities"])[:, 0]
        expected = {
            "roc_auc": metrics.roc_auc_score(left, chances),
            "average_precision": metrics.average_precision_score(left, chances),
            "log_loss": metrics.log_loss(~left, np.stack(rows["probabilities"])),
            "f1": metrics.f1_score(left, rows["predicted"].str[0] == "left"),
        }
        assert results.loc[method, list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
        assert expected["roc_auc"] > 0.7


def test_a_method_has_the_metrics_that_its_outputs_allow(first):
    results = first.results.set_index("method").loc[["linear", "margins", "bare"]]
    assert results["outputs"].tolist() == ["probabilities", "scores", "decisions"]
    known = results[["log_loss", "roc_auc", "f1"]].notna().to_numpy().tolist()
    assert known == [[True, True, True], [False, True, True], [False, False, True]]
    assert results.loc["margins", "roc_auc"] > 0.7
    missing = table(first.path, "predictions").groupby("method")["probabilities"].count() == 0
    assert set(missing[missing].index) == {"margins", "bare"}


def test_another_metric_or_positive_class_fits_nothing(first, out, capsys):
    before = fits(out)
    again = run(churn(), out, methods=METHODS, metric="log_loss", positive="STAYED")
    said = capsys.readouterr().err
    assert "0 tasks to run, 5 done before" in said
    assert "margins gives no probabilities, so it has no log loss" in said
    assert fits(out) == before
    assert again.leaderboard["score"].dropna().is_monotonic_increasing
    assert (again.results["f1"] > first.results["f1"]).all()
    assert set(again.results["key"]).isdisjoint(first.results["key"])


def test_uneven_classes_under_accuracy_get_advice(out, capsys):
    run(churn(), out, methods=METHODS)
    assert "Consider another --metric" in capsys.readouterr().err
    assert "Consider another --metric" in (out / "report.html").read_text()


def test_a_rule_adds_only_inner_folds_and_goes_into_the_model(first, out):
    before = fits(out)
    ruled = run(churn(), out, methods=METHODS, metric="f1")
    assert before.items() <= fits(out).items()
    assert len(fits(out)) == 5 + 4 * 5
    results, own = ruled.results.set_index("method"), first.results.set_index("method")
    assert results["rule"].isna().tolist() == [False, False, False, True, False]
    assert (results["f1"] - own["f1"])[["forest", "linear", "margins"]].mean() > 0.05
    assert results.loc["forest", "rule"].startswith("'left' above 0.")
    assert results["roc_auc"].equals(own["roc_auc"])

    chainforest.export(out, out / "forest.model", method="forest")
    model, rows = chainforest.load_model(out / "forest.model"), churn().X[:300] + 0.4
    assert model.decision.to_json() == json.loads(results.loc["forest", "decision"])
    assert model.decision.weights[0] > model.decision.weights[1]
    likeliest = model.predict_proba(rows).idxmax(axis=1) == "left"
    flagged = model.predict(rows).iloc[:, 0] == "left"
    assert flagged[likeliest].all()
    assert flagged.sum() > likeliest.sum()
    margins = chainforest.export(ruled, out / "margins.model", method="margins")
    assert (margins.predict(rows).iloc[:, 0] == "left").sum() > (
        margins.estimator.predict(rows) == 0
    ).sum()

    off = run(churn(), out, methods=METHODS, metric="f1", decision_rules=False)
    assert off.results[["key", "f1"]].equals(first.results[["key", "f1"]])


def test_a_damaged_fit_is_made_again_and_a_damaged_score_is_derived_again(first, out, capsys):
    def flip(path):
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 4
        path.write_bytes(content)

    for path in out.glob("store/tasks/*"):
        flip(path)
    flip(min(out.glob("store/fits/*")))
    again = run(churn(), out, methods=METHODS, metric="roc_auc")
    assert "1 tasks to run, 4 done before" in capsys.readouterr().err
    assert again.results[list(METRICS)].equals(first.results[list(METRICS)])


def test_a_new_metric_is_one_row(out, monkeypatch):
    def brier(truth, outputs):
        return np.mean((outputs.probabilities[:, 1] - truth.y) ** 2)

    row = Metric("squares", "Brier score", ("multi-class",), True, "probabilities", brier)
    monkeypatch.setitem(METRICS, "squares", row)
    done = run(churn(), out, methods=METHODS, metric="squares", trials=2)
    rows = table(out, "predictions").query("method == 'linear'")
    expected = metrics.brier_score_loss(
        rows["actual"].str[0] == "stayed", np.stack(rows["probabilities"])[:, 1]
    )
    results = done.results.set_index("method")
    assert results.loc["linear", "squares"] == pytest.approx(expected)
    assert set(done.trials["metric"]) == {"squares"}
    assert (
        results.loc["forest", "params"] == done.trials.loc[done.trials["score"].idxmin(), "params"]
    )
    board = pd.read_csv(out / "tables/leaderboard.csv").set_index("method")
    assert board.loc["linear", "low"] < expected < board.loc["linear", "high"]
    assert "Brier score" in (out / "report.html").read_text()

    # The trials are fits like any other, so a search for another metric finds them stored.
    before = fits(out)
    other = run(churn(), out, methods=METHODS, metric="log_loss", trials=2)
    assert other.trials["seconds"].equals(done.trials["seconds"])
    assert len(fits(out)) <= len(before) + 1
