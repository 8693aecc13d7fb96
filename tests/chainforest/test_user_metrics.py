"""A user's function or scorer as the metric."""

import json
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer

import chainforest
from chainforest import InputError, load_dataset, load_model
from chainforest.core.measures.cost_reading import read_costs
from chainforest.core.measures.costs import cost_metric
from chainforest.core.measures.user_metric import TAKEN, user_metric
from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.estimate import over_rows
from chainforest.core.statistics.one_sample import compare
from chainforest.core.target import Target
from reports.report import write_report
from reports.store.folder import RunFolder
from tests.commands import in_process, table, working_in

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(600, 2)), columns=["a", "b"])
ROWS["y"] = np.where(2 * ROWS["a"] + RANDOM.logistic(size=600) > 2, "yes", "no")
TRAIN, NEW = ROWS[:400], ROWS[400:]
DATA = load_dataset(TRAIN, target="y")
OPTIONS = {"methods": ["majority", "linear"], "holdout": 0.4, "quiet": True}
YES_NO, BITS = np.array(["no", "yes"]), np.arange(2)
TRUTH = Truth(DATA.y, 2, 1)
MODULE = """
import numpy as np

def loss(y_true, y_pred):
    return np.mean((y_true != y_pred) * np.where(y_true == "yes", {}, 1))
"""


def profit(y_true, y_pred, sample_weight=None):
    gains = (y_pred == "yes") * np.where(y_true == "yes", 9, -1)
    return np.average(gains, weights=sample_weight)


def guesses(y, size, skill=1.5, random=RANDOM):
    actual = y if y.ndim == 2 else np.eye(size)[y]
    odds = np.exp(skill * (actual - 0.5) * skill + skill * random.normal(size=actual.shape))
    if y.ndim == 2:
        odds *= y.mean() / (1 - y.mean())
        return Outputs((odds > 1).astype(y.dtype), odds / (1 + odds))
    odds *= np.bincount(y, minlength=size)
    return Outputs(odds.argmax(axis=1), odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("asked", "values", "name", "lower_is_better", "needs"),
    [
        (profit, YES_NO, "profit", False, "decisions"),
        (lambda y, p: np.mean(y != p), YES_NO, "custom", True, "decisions"),
        (lambda y, y_proba: np.mean(y_proba[y == 0]), BITS, "custom", True, "probabilities"),
        (lambda y, p: metrics.roc_auc_score(y, p), BITS, "custom", False, "ranking"),
        (lambda y, p: np.mean(np.abs((y == "yes") - p)), YES_NO, "custom", True, "probabilities"),
        ("sklearn.metrics:roc_auc_score", BITS, "roc_auc", False, "ranking"),
        ("sklearn.metrics:hinge_loss", BITS, "hinge_loss", True, "ranking"),
        (lambda y, p: metrics.roc_auc_score(y, p, max_fpr=0.1), BITS, "custom", False, "ranking"),
        (lambda y, p: y[np.argsort(-p)[:20]].mean(), BITS, "custom", False, "ranking"),
        (lambda y, p: np.mean(p * (10 * y - 1)), BITS, "custom", False, "decisions"),
        (lambda y, p: np.sum(y * p) / np.sum(p), BITS, "custom", False, "decisions"),
        (lambda y, p: np.mean(y == (p > 0.5)), BITS, "custom", False, "decisions"),
        (lambda y, p: np.mean((y == "yes") == (p > 0.5)), YES_NO, "custom", False, "probabilities"),
        (lambda y, p: np.log(p[y == 1]).mean(), BITS, "custom", False, "probabilities"),
        (lambda y, y_class: np.corrcoef(y, y_class)[0, 1], BITS, "custom", False, "decisions"),
        (partial(metrics.fbeta_score, beta=3), YES_NO, "fbeta_score", False, "decisions"),
        (make_scorer(metrics.fbeta_score, beta=3), YES_NO, "f3", False, "decisions"),
        (get_scorer("roc_auc"), YES_NO, "roc_auc", False, "ranking"),
        ("neg_log_loss", YES_NO, "log_loss", True, "probabilities"),
        ("f1_macro", YES_NO, "macro_f1", False, "decisions"),
        ("f1_weighted", YES_NO, "f1_weighted", False, "decisions"),
        ("sklearn.metrics:cohen_kappa_score", YES_NO, "cohen_kappa_score", False, "decisions"),
    ],
)
def test_what_it_takes_and_which_way_is_up(asked, values, name, lower_is_better, needs):
    metric = user_metric(asked, TRUTH, values)
    assert (metric.name, metric.lower_is_better, metric.needs) == (name, lower_is_better, needs)
    assert not metric.advice
    assert name != "f1_weighted" or metric.bounds[1] == 1


def test_what_cannot_be_told_is_asked():
    with pytest.raises(InputError, match="y_class or y_proba"):
        user_metric(lambda y, p: np.mean((p > 0.3) * (10 * y - 1)), TRUTH, BITS)
    [advice] = user_metric(make_scorer(metrics.zero_one_loss), TRUTH, BITS).advice
    assert "rates wrong predictions above right ones" in advice


@pytest.mark.parametrize("axis", [0, 1])
def test_counts_of_labels_by_products_get_the_decisions(axis):
    def overlap(y, p):
        return np.mean((y * p).sum(axis) / (y + 3 * p).sum(axis).clip(1))

    truth = Truth(np.random.default_rng(0).integers(2, size=(90, 4), dtype=np.uint8), 4)
    assert user_metric(overlap, truth, np.arange(4)).needs == "decisions"


@pytest.mark.parametrize("shape", [(300,), (300, 3)])
@pytest.mark.parametrize("size", [2, 3])
def test_a_sum_of_gains_is_scored_by_the_row_and_decides_as_its_costs_do(shape, size):
    random, target = np.random.default_rng(2), Target(("a", "b", "c")[:size], len(shape) == 2)
    sides = 2 if target.is_multi_label else size
    gains = random.uniform(-9, 0, (sides, sides)) * (1 - 2 * np.eye(sides))
    y = random.integers(sides, size=(300, size)[: len(shape)])
    truth, outputs = Truth(y, size, None, random.uniform(1, 9, 300)), guesses(y, size, 1, random)

    def total(y_true, y_pred, sample_weight):
        return np.sum(sample_weight @ gains[y_true, y_pred])

    theirs = user_metric(total, truth, np.arange(size))
    ours = cost_metric(read_costs(-gains, target, np.arange(size)), target)
    assert (theirs.name, theirs.advice) == ("total_per_row", ())
    assert theirs.score(truth, outputs) == pytest.approx(-ours.score(truth, outputs))
    first, second = (m.decision_rule.choose(truth, outputs).apply(outputs) for m in (ours, theirs))
    assert (first == second).all()


def test_it_gets_the_users_classes_in_scikit_learns_order_and_the_weights():
    values, y = np.array([30, 4, 100]), RANDOM.integers(3, size=90)
    truth, outputs = Truth(y, 3, None, RANDOM.uniform(1, 5, 90)), guesses(y, 3)
    given = {"y_true": values[y], "sample_weight": truth.weights}
    scorer = make_scorer(metrics.top_k_accuracy_score, response_method="predict_proba", k=2)
    expected = metrics.top_k_accuracy_score(y_score=outputs.probabilities[:, [1, 0, 2]], **given)
    assert user_metric(scorer, truth, values).score(truth, outputs) == pytest.approx(expected)
    scorer = make_scorer(metrics.recall_score, labels=[100], average="macro")
    expected = metrics.recall_score(y_pred=values[outputs.decisions], average=None, **given)[2]
    assert user_metric(scorer, truth, values).score(truth, outputs) == pytest.approx(expected)
    with pytest.raises(InputError, match="takes no sample_weight"):
        user_metric(lambda y, p, **_: np.mean(y == p), truth, values)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (lambda y, p: 1 / 0, r"raised ZeroDivisionError: division by zero \(test_user_metrics"),
        (lambda y, p: None, "returned None, and not one number"),
        (lambda y, p: y == p, "returned a ndarray"),
        (lambda y, p: np.nan, "no finite number"),
        (lambda y, p: 1, "scores right and wrong predictions alike"),
        (lambda estimator, X, y: 1, "no estimator and no X"),
        (3, "is none of them"),
        ("nowhere:loss", "cannot be imported"),
        ("f0", "is no metric"),
    ],
)
def test_a_broken_one_is_refused_before_any_work(tmp_path, asked, message):
    with pytest.raises(InputError, match=message):
        chainforest.run(DATA, tmp_path / "run", metric=asked, **OPTIONS)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("shape", [(2,), (4,), (1000, 5)])
def test_its_rule_gains_where_there_is_a_gain_and_seldom_follows_noise(shape):
    size, random = shape[-1], np.random.default_rng(1)

    def sample(rows):
        shares = 3.0 ** -np.arange(size)
        y = random.choice(size, rows, p=shares / shares.sum())
        y = (random.random((rows, size)) < 0.2).astype(np.uint8) if shape[1:] else y
        return Truth(y, size), guesses(y, size, random=random)

    def loss(miss, y_true, y_pred):
        return np.mean((y_true != y_pred) * np.where(y_true > 0, miss, 1)) ** 1.01  # not costs

    (truth, outputs), (new, new_outputs) = sample(1500), sample(5000)
    metric = user_metric(
        make_scorer(partial(loss, 8), greater_is_better=False), truth, np.arange(size)
    )
    decided = Outputs(metric.decision_rule.choose(truth, outputs).apply(new_outputs))
    assert metric.score(new, decided) < 0.85 * metric.score(new, new_outputs)
    # These probabilities are true, so the method's own decisions are all but the best.
    metric = user_metric(
        make_scorer(partial(loss, 1.01), greater_is_better=False), truth, np.arange(size)
    )
    assert sum(bool(metric.decision_rule.choose(*sample(300))) for _ in range(10)) <= 3


def test_one_that_equals_ours_takes_its_rule():
    for name, function in {
        "macro_f1": lambda y, p: metrics.f1_score(y, p, average="macro"),
        "balanced_accuracy": lambda y, p: np.mean([np.mean(p[y == n] == n) for n in YES_NO]),
    }.items():
        assert user_metric(function, TRUTH, YES_NO).decision_rule is METRICS[name].decision_rule


def test_on_many_rows_it_is_called_less_and_its_interval_allows_for_that():
    y, calls = np.random.default_rng(3).integers(2, size=100_000), []
    truth, outputs = Truth(y, 2, 1), {"a": Outputs(y ^ (np.arange(len(y)) % 5 == 0))}
    metric = user_metric(lambda y, p: calls.append(len(y)) or np.mean(y == p), truth, BITS)
    calls.clear()
    theirs, ours = (compare(outputs, truth, m).interval("a") for m in (metric, METRICS["accuracy"]))
    assert len(calls) == 1 + 40 + 8  # the score, resamples and unseen rows
    assert np.ptp(theirs) == pytest.approx(np.ptp(ours), rel=0.25)
    assert over_rows(np.ones(1), np.arange(40.0)[None], 1000, 0).df == pytest.approx(39)


def test_one_that_equals_ours_gives_the_same_run(tmp_path, plain_executor):
    def function(y, p):
        return 2 * np.sum((y == p) & (p == "yes")) / np.sum([y == "yes", p == "yes"])

    members = [
        {"method": "linear", "space": {"C": [1e-3, 1.0]}},
        {"method": "sklearn.naive_bayes:GaussianNB", "name": "bayes"},
    ]
    methods = ["majority", *members, {"method": "ensemble", "members": ["linear", "bayes"]}]
    options = OPTIONS | {"methods": methods, "trials": 2}
    ours, theirs = (chainforest.run(DATA, tmp_path, metric=m, **options) for m in ("f1", function))
    for column in ("method", "rule"):
        assert theirs.leaderboard[column].equals(ours.leaderboard[column])
    assert theirs.leaderboard["function"].tolist() == pytest.approx(ours.leaderboard["f1"].tolist())
    assert theirs.trials["score"].tolist() == pytest.approx(ours.trials["score"].tolist())


def test_a_stored_run_and_its_model_do_without_the_code(tmp_path, plain_executor):
    TRAIN.to_csv(data := tmp_path / "data.csv", index=False)
    command = ["run", data, "--target", "y", "--methods", "majority,linear", "--holdout", 0.4]
    out, saved, scores = tmp_path / "run", tmp_path / "model", []
    for miss in (3, 10):
        (tmp_path / "mine.py").write_text(MODULE.format(miss))
        with working_in(tmp_path):
            printed = in_process(*command, "--out", out, "--metric", "mine:loss").stdout
        scores.append(table(out)["loss"].tolist())
    assert scores[0] != scores[1]
    assert "linear is best" in printed
    board, tests = (pd.read_csv(out / f"tables/{n}.csv") for n in ("leaderboard", "comparisons"))
    assert board["method"][0] == "linear"
    assert board["low"][0] < board["loss"][0] < board["high"][0]
    assert tests["verdict"].tolist() == ["leader better"]
    page = (out / "report.html").read_text()
    with working_in(tmp_path):
        assert write_report(RunFolder(out)).verdict.splitlines()[0] in printed
        assert (out / "report.html").read_text() == page
        in_process("export", out, "--out", saved)
        found = load_model(saved).evaluate(NEW, quiet=True)
        assert found["metric"][0] == "accuracy"
        assert "linear had loss" in found.attrs["summary"]
        with pytest.raises(InputError, match="--trust-code to import mine:loss"):
            chainforest.fit(TRAIN, like=saved)
        assert "mine" not in sys.modules
        model = load_model(saved, trust_code=True)
        found = model.evaluate(NEW, quiet=True)
        assert found["loss"][0] == sys.modules["mine"].loss(NEW["y"], model.predict(NEW)["y"])
        assert found["promised"][0] == board["loss"][0]
        assert model.explain(NEW, quiet=True).attrs["measure"] == "rise in loss"
    assert model.evaluate(NEW, quiet=True)["metric"][0] == "accuracy"  # where its module is not
    columns = {*table(out), *table(out, "plan"), *board, *found} - {"loss", *METRICS}
    assert [name for name in columns if not TAKEN.fullmatch(name)] == []


def test_a_stored_run_still_knows_that_nothing_was_learned(tmp_path, plain_executor):
    noise = load_dataset(TRAIN.assign(y=TRAIN["y"].to_numpy()[::-1]), target="y")
    chainforest.run(noise, tmp_path, methods="discriminant", folds=2, metric=profit, quiet=True)
    assert "nothing was learned" in (tmp_path / "verdict.txt").read_text().lower()


def test_one_that_fails_later_loses_no_fit(tmp_path, plain_executor):
    def fragile(y_true, y_pred):
        return profit(y_true, y_pred) + 0 / (len(y_true) != 160)

    run = chainforest.run(DATA, tmp_path, metric=fragile, **OPTIONS)
    assert run.results["error"].str.contains("fragile raised ZeroDivision.*fits are stored").all()
    fits = sorted((tmp_path / "store/fits").iterdir())
    run = chainforest.run(DATA, tmp_path, metric=profit, **OPTIONS)
    assert run.leaderboard["profit"].notna().all()
    assert sorted((tmp_path / "store/fits").iterdir()) == fits


def test_fit_promises_it_and_the_model_holds_no_code(tmp_path):
    def gain(y_true, y_pred):
        return profit(y_true, y_pred)

    estimator = chainforest.Classifier("linear", metric=gain).fit(TRAIN[["a", "b"]], TRAIN["y"])
    estimator.model_.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.expected.low < model.expected.score < model.expected.high
    predicted, likeliest = (model.predict(NEW, threshold=t)["y"] for t in (None, 0.5))
    assert gain(NEW["y"], predicted) > gain(NEW["y"], likeliest)
    found = model.evaluate(NEW, metric=gain, quiet=True).iloc[0]
    assert found["low"] < found["gain"] == gain(NEW["y"], predicted)
    assert found["promised"] == model.expected.score
    with pytest.warns(UserWarning, match="does not hold the code of your metric gain"):
        model.explain(NEW, quiet=True)

    def markedness(y_true, y_pred):  # it divides by 0 on a constant answer
        sides = (
            y_true[y_pred == name].tolist().count(name) / (y_pred.tolist().count(name))
            for name in YES_NO
        )
        return sum(sides) - 1

    summary = model.evaluate(NEW, metric=markedness, quiet=True).attrs["summary"]
    assert "markedness is given the predictions, and higher is better" in summary


def test_workers_get_a_module_that_they_cannot_import(tmp_path, shared_ray):
    (tmp_path / "mine.py").write_text(MODULE.format(10))
    methods = ["linear", {"method": "ensemble", "members": ["linear"]}]
    with working_in(tmp_path):
        run = chainforest.run(
            DATA, tmp_path / "run", metric="mine:loss", holdout=0.4, methods=methods
        )
    assert run.results["loss"].notna().all()


def test_stored_resamples_follow_which_rows_are_kept_together(plain_executor, tmp_path):
    TRAIN.to_csv(train := tmp_path / "train.csv", index=False)
    pd.concat([NEW[:40]] * 3).to_csv(test := tmp_path / "test.csv", index=False)

    def spread(split_copies):
        options = {"methods": "discriminant", "decision_rules": False, "quiet": True}
        options |= {"test": test, "target": "y", "metric": profit, "split_copies": split_copies}
        (stored,) = chainforest.run(train, tmp_path / "run", **options).results["resamples"]
        return np.std(json.loads(stored)["bootstrap"])

    assert spread(True) * 1.4 < spread(False)  # three copies of a row say no more than one
