"""The costs of mistakes, from their text to a saved model's decisions."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chainforest
from chainforest import InputError, load_dataset, load_model
from chainforest.core.decisions import Decision
from chainforest.core.majority import majority_outputs
from chainforest.core.measures.cost_reading import cost_matrix, read_costs
from chainforest.core.measures.costs import cost_metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.one_sample import compare
from chainforest.core.target import Target
from tests.commands import in_process

YES_NO, LABELS = Target(("no", "yes"), False, 1), Target(("a", "b", "c"), True)
MISS_IS_TEN = [[0, 1], [10, 0]]
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(900, 2)), columns=["a", "b"])
ROWS["y"] = np.where(2 * ROWS["a"] + RANDOM.logistic(size=900) > 3, "yes", "no")
TRAIN, NEW = ROWS[:500], ROWS[500:]


def matrix(costs, target=YES_NO, values=None):
    values = np.array(target.labels if values is None else values)
    return cost_matrix(read_costs(costs, target, values), target).tolist()


def mean_cost(y, predicted, miss=10):
    return np.mean((y != predicted) * np.where(y == "yes", miss, 1))


@pytest.mark.parametrize(
    "costs",
    [
        "yes -> no = 10",
        " YES->No=1e1; no -> yes = 1 ;",
        "miss = 10, false_alarm = 1",
        ["yes -> no = 10"],
        {"yes -> no": 10},
        {"yes": {"no": 10}},
        {("yes", "no"): 10, ("yes", "yes"): 0},
        np.array(MISS_IS_TEN),
        pd.DataFrame([[0, 10], [1, 0]], ["yes", "no"], ["yes", "no"]),
    ],
)
def test_each_way_to_give_costs_means_the_same(costs):
    assert read_costs(costs, YES_NO, np.array(YES_NO.labels)) == [["yes", "no", 10.0]]


def test_a_name_may_hold_any_sign():
    names = ("<=50K", ">50K", "a = 1, b", "x->y", "-1", "c; d")
    pairs = [pair for pair in product(range(6), repeat=2) if pair[0] != pair[1]]
    text = ", ".join(f"{names[t]} -> {names[p]} = {10 * t + p}" for t, p in pairs)
    found = matrix(text, Target(names, False))
    assert [found[t][p] for t, p in pairs] == [10 * t + p for t, p in pairs]


def test_a_matrix_is_in_the_order_of_the_classes_values():
    assert matrix(MISS_IS_TEN, Target(("10", "9"), False), [10, 9]) == [[0, 10], [1, 0]]
    assert matrix("miss = 10", LABELS) == matrix("yes -> no = 10", LABELS) == MISS_IS_TEN


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ("yess -> no = 10", "'yess', which is no class. Did you mean 'yes'"),
        ("yes no 10", "as in 'yes -> no = 10', and cannot read 'yes no 10'"),
        ("yes -> no = 1,000", "cannot read '000'"),
        ("yes -> no = nan", "cannot read"),
        ("", "cannot read"),
        ("yes -> no = 2, miss = 3", "'yes -> no' two costs"),
        ("yes -> no = -1", "less than the right answer's 0"),
        ("miss = 0, false alarm = 0", "no mistake costs more"),
        ({"miss": "ten"}, "needs a finite number"),
        ({"miss": np.inf}, "needs a finite number"),
        ([[0, 1, 2]], "2 × 2 matrix"),
        (10, "2 × 2 matrix"),
    ],
)
def test_bad_costs_are_refused(costs, message):
    with pytest.raises(InputError, match=message):
        matrix(costs)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(2, 5), st.booleans())
def test_the_cost_is_a_weighted_mean_and_the_rule_expects_the_least(seed, size, is_multi_label):
    random = np.random.default_rng(seed)
    target, sides = Target(tuple("abcde"[:size]), is_multi_label), 2 if is_multi_label else size
    costs = random.uniform(0.5, 9, (sides, sides)) * (1 - 2 * np.eye(sides))
    metric = cost_metric(read_costs(costs, target, np.arange(size)), target)
    y, said = random.integers(sides, size=(2, 60, size) if is_multi_label else (2, 60))
    truth = Truth(y, size, None, random.uniform(0.1, 5, 60))

    def by_hand(decisions):
        return np.average(costs[y, decisions].reshape(60, -1).sum(axis=1), weights=truth.weights)

    assert metric.score(truth, Outputs(said)) == pytest.approx(by_hand(said))
    constants = product(range(2), repeat=size) if is_multi_label else range(size)
    cheapest = min(by_hand(np.broadcast_to(answer, y.shape)) for answer in constants)
    assert metric.score(truth, majority_outputs(truth, metric)) == pytest.approx(cheapest)

    actual = y if is_multi_label else np.eye(size)[y]
    outputs = Outputs(said, (actual + random.uniform(0.1, 3, (60, size))) / 4)
    decision = metric.decision_rule.choose(truth, outputs)
    decision = Decision.from_json(json.loads(json.dumps(decision.to_json())), size)
    chances = decision.calibration(outputs.probabilities)
    chances = np.stack([1 - chances, chances], axis=-1) if is_multi_label else chances
    assert (decision.apply(outputs) == (chances @ costs).argmin(axis=-1)).all()


def test_the_currency_changes_no_test():
    y = RANDOM.integers(2, size=80)
    outputs = {name: Outputs(y ^ (RANDOM.random(80) < p)) for name, p in (("a", 0.1), ("b", 0.3))}
    found = []
    for unit in (1e-4, 1, 1e4):
        metric = cost_metric([["no", "yes", unit], ["yes", "no", 10 * unit]], YES_NO)
        found.append(compare(outputs, Truth(y, 2, 1), metric).paired_tests[0].p_value)
    assert found == pytest.approx([found[1]] * 3)


def test_a_run_ranks_by_cost_and_refits_nothing_for_other_costs(tmp_path, plain_executor):
    TRAIN.to_csv(data := tmp_path / "data.csv", index=False)
    (study := tmp_path / "study.toml").write_text(
        'methods = ["majority", "linear"]\ninner_folds = 2\ncosts = {yes = {no = 10}}\n'
        '[[datasets]]\nsource = "data.csv"\ntarget = "y"\n[splits]\nholdout = 0.4\n'
    )
    printed = in_process("run", study, "--out", out := tmp_path / "run").stdout
    assert "mean cost" in printed
    assert "linear: 'yes' above 0.091, calibrated" in printed
    fits = {path: path.stat().st_mtime_ns for path in (out / "store/fits").iterdir()}
    for miss, constant in ((10, "yes"), (2, "no")):
        run = chainforest.run(study, out, costs=f"yes -> no = {miss}", quiet=True)
        rows = dict(list(pd.read_parquet(out / "predictions.parquet").groupby("method")))
        for row in run.leaderboard.itertuples():
            y, said = (rows[row.method][side].str[0] for side in ("actual", "predicted"))
            assert row.score == row.cost == pytest.approx(mean_cost(y, said, miss))
        assert set(rows["majority"]["predicted"].str[0]) == {constant}
    assert fits == {path: path.stat().st_mtime_ns for path in (out / "store/fits").iterdir()}
    plain = chainforest.run(study, tmp_path / "plain", decision_rules=False, quiet=True).leaderboard
    assert plain.dropna(subset="rule")["method"].tolist() == ["majority"]
    in_process("export", out, "--out", saved := tmp_path / "model", "--method", "linear")
    assert load_model(saved).evaluate(NEW, quiet=True)["metric"][0] == "cost"
    done = in_process("run", data, "--costs", "miss = 3", "--metric", "f1", expect=2)
    assert "Leave out --metric" in done.stderr
    assert "needs the costs" in in_process("run", data, "--metric", "cost", expect=2).stderr


def test_a_fitted_model_keeps_its_costs(tmp_path, capsys):
    options = {"target": "y", "methods": "linear"}
    chainforest.fit(TRAIN, costs="yes -> no = 10", out=tmp_path / "model", **options)
    said = capsys.readouterr().err
    assert "Costs: 'yes' predicted as 'no' costs 10; any other mistake costs 1." in said
    assert "Expected mean cost on new rows" in said
    model = load_model(tmp_path / "model")
    predicted = model.predict(NEW)["y"]
    likeliest = model.predict(NEW, threshold=0.5)["y"]
    assert mean_cost(NEW["y"], predicted) < 0.7 * mean_cost(NEW["y"], likeliest)

    own, other = (model.evaluate(NEW, costs=costs, quiet=True) for costs in (None, "miss = 3"))
    assert own["cost"][0] == pytest.approx(mean_cost(NEW["y"], predicted))
    assert own["promised"][0] == model.expected.score
    assert own["majority"][0] == pytest.approx(mean_cost(NEW["y"], "yes"))
    assert "decisions scored for linear: 'yes' above 0.091, calibrated.\n" in own.attrs["summary"]
    assert other["cost"][0] == pytest.approx(mean_cost(NEW["y"], predicted, 3))
    assert np.isnan(other["promised"][0])
    assert "not chosen for these costs" in other.attrs["summary"]
    suited = mean_cost(NEW["y"], model.predict(NEW, threshold=1 / 4)["y"], 3)
    assert f"would cost {suited:.3f}." in other.attrs["summary"]
    explained = model.explain(NEW, quiet=True).attrs
    assert (explained["measure"], explained["score"]) == ("rise in mean cost", own["cost"][0])

    again = chainforest.fit(TRAIN, like=model, quiet=True)
    assert again.expected == model.expected
    assert chainforest.fit(TRAIN, like=model, metric="cost", quiet=True).expected == model.expected
    assert chainforest.fit(TRAIN, like=model, metric="f2", quiet=True).metric == "f2"
    estimator = chainforest.Classifier("linear", costs=MISS_IS_TEN)
    assert (
        estimator.fit(TRAIN[["a", "b"]], TRAIN["y"]).predict(NEW[["a", "b"]]) == predicted
    ).all()


def test_a_model_no_better_than_the_cheapest_constant_says_so():
    data = load_dataset(TRAIN.drop(columns="a"), target="y")
    with pytest.warns(UserWarning, match="cheapest constant answer|never predicts") as doubts:
        chainforest.fit(data, methods="linear", costs="miss = 100", quiet=True)
    assert "cheapest constant answer" in str(doubts[0].message)
    assert "--costs in which a miss costs more" in str(doubts[1].message)


def test_like_keeps_a_saved_threshold_for_its_class_alone(capsys):
    options = {"target": "y", "methods": "discriminant", "quiet": True}
    model = chainforest.fit(TRAIN, threshold=0.2, **options)
    with pytest.raises(InputError, match=r"threshold of 0\.2 is for 'yes'"):
        chainforest.fit(TRAIN, like=model, positive="no", quiet=True)
    same = chainforest.fit(TRAIN, like=model, positive="yes", quiet=True)
    assert same.decision.to_json() == model.decision.to_json()
    three = TRAIN.assign(y=TRAIN["y"].mask(TRAIN["b"] > 1, "maybe"))
    assert chainforest.fit(three, like=model).positive is None
    assert "as one of two classes, so the new one has none" in capsys.readouterr().err
