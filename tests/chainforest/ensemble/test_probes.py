"""Which members are probed on a sample, and what a run does with the findings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest import method_costs as costs
from chainforest.method_costs import Cost
from chainforest.methods import find_method
from chainforest.running.execute import probing
from chainforest.running.execute.executor import Executor
from chainforest.running.plan import estimates, probes
from chainforest.running.plan.estimates import LARGE_ROWS
from tests.chainforest.ensemble.test_ensemble_runs import members, planned, said, summary
from tests.chainforest.test_input_and_cost import noise
from tests.estimators import QUICK

ROWS, TRAIN, SAMPLE = 600, 450, 120


def steep(size, settings):
    return Cost(40 * (size.rows / TRAIN) ** 2)


def table(is_round=False, **changes):
    """Only where the classes are round does a kernel add to a linear model."""
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 2))
    y = (X**2).sum(axis=1) > 1.4 if is_round else X[:, 0] > random.normal(size=ROWS)
    data = chainforest.load_dataset(X, y, name="table")
    return replace(data, **{"train_rows": TRAIN, **changes})


@pytest.fixture
def defaults(monkeypatch):
    """Makes the defaults `linear`, members of the given costs, and their ensemble."""

    def settled(name, kind, **changes):
        method = find_method(name, kind)
        return replace(method, params={**method.params, **QUICK.get(name, {})}, **changes)

    def use(kind="multi-class", **models):
        costly = [settled(name, kind, cost=cost, default=True) for name, cost in models.items()]
        ensemble = replace(find_method("ensemble", kind), members=("linear", *models))
        methods = (settled("linear", kind), *costly, ensemble)
        for module in ("methods", "running.plan.members"):
            monkeypatch.setattr(f"chainforest.{module}.EVERY_METHOD", methods)

    monkeypatch.setattr(estimates, "LARGE_ROWS", 250)
    monkeypatch.setattr(probes, "SAMPLE_ROWS", SAMPLE)
    monkeypatch.setattr(probes, "GAIN_PER_MINUTE", 0.1)
    return use


@pytest.fixture
def fitted(plain_executor, defaults, monkeypatch):
    """The method and the training rows of each fit that is made."""
    defaults(svm=steep)
    made, fit = [], Executor.fit

    def counted(self, asked, estimator):
        made.append((asked.contender.name, len(asked.rows.train)))
        return fit(self, asked, estimator)

    monkeypatch.setattr(Executor, "fit", counted)
    return made


def statuses(run, method):
    return run.results.loc[run.results["method"] == method, "status"].tolist()


def test_a_kernel_is_probed_on_large_data_unless_it_is_named(defaults, monkeypatch):
    def probe(rows, methods="ensemble"):
        return planned(noise(rows), methods=methods, holdout=0.2)["ensemble"].probe

    defaults(svm=costs.svm)
    monkeypatch.setattr(estimates, "LARGE_ROWS", LARGE_ROWS)
    assert list(probe(35_000).costly) == ["svm"]
    assert probe(12_500) is probe(35_000, "ensemble,svm") is None
    assert probe(35_000, {"method": "ensemble", "members": ["linear", "svm"]}) is None


@pytest.mark.parametrize(("svm", "rest", "probed"), [(40, 1, []), (60, 1, ["svm"]), (60, 40, [])])
def test_a_member_that_grows_linearly_is_probed_only_if_it_outweighs_the_cheaper_ones(
    defaults, svm, rest, probed
):
    def linear(seconds):
        return lambda size, settings: Cost(seconds * size.rows / TRAIN)

    defaults(svm=linear(svm), mlp=linear(rest), forest=linear(rest))
    probe = planned(table())["ensemble"].probe
    assert list(probe.costly if probe else []) == probed


def test_the_sample_keeps_to_training_rows_groups_time_and_rare_classes(defaults):
    defaults(svm=steep)
    groups, y = np.arange(ROWS) // 7, (np.arange(ROWS) % 40 == 0).astype(int)
    task = planned(table(groups=groups, y=y), holdout=0.25)["ensemble"]
    rows = task.probe.task.rows
    assert (len(rows.train), y[rows.train].sum()) == (SAMPLE, 3)
    assert {*rows.train, *rows.held} < {*task.rows.train}
    assert not {*groups[rows.train]} & {*groups[rows.held]}
    task = planned(table(), holdout=0.25, ordered=True)["ensemble"]
    rows = task.probe.task.rows
    assert rows.train.max() < rows.held.min() <= rows.held.max() < task.rows.held.min()


def test_a_sample_of_one_class_judges_no_member(defaults, monkeypatch):
    defaults(svm=steep)
    monkeypatch.setattr(probes, "SAMPLE_ROWS", 4)
    task = planned(table(y=(np.arange(ROWS) % 60 == 0).astype(int)))["ensemble"]
    assert task.probe is None
    assert [member.contender.name for member in task.members] == ["linear", "svm"]


def test_a_member_that_adds_nothing_gets_only_the_sample(fitted, tmp_path, monkeypatch, capsys):
    run = chainforest.run(table(), out := tmp_path / "run")
    assert [rows for name, rows in fitted if name == "svm"] == [SAMPLE]
    reason, results = summary(run)["left_out"]["svm"], run.results.set_index("method")
    assert reason.startswith("on a sample of 120 rows it saved")
    assert results.loc["svm", "error"] == f"{reason}; name it in --methods to run it"
    assert f"Skipped: svm on table: {reason}" in capsys.readouterr().err
    assert Path(run.report).read_text().count(reason) >= 2
    model = chainforest.export(out, tmp_path / "e.model", method="ensemble")
    assert [member.name for member in model.estimator.members] == ["linear"]
    monkeypatch.setattr("chainforest.running.execution.executor_for", None)
    pd.testing.assert_frame_equal(chainforest.run(table(), out).results, run.results)


def test_one_that_adds_stays_and_the_probe_is_charged(fitted, tmp_path, monkeypatch):
    made = probes.Findings
    monkeypatch.setattr(probing, "Findings", lambda gains, seconds: made(gains, seconds + 1000))
    run = chainforest.run(table(is_round=True), tmp_path)
    assert (statuses(run, "svm"), summary(run)["left_out"]) == (["ok"], {})
    assert run.results["fit_seconds"].gt(1000).tolist() == [False, False, True]


def test_other_test_labels_change_no_finding(fitted, tmp_path):
    y = (data := table()).y.copy()
    y[TRAIN:] = table(is_round=True).y[TRAIN:]
    first, other = (chainforest.run(d, tmp_path / n) for n, d in [("a", data), ("b", table(y=y))])
    assert summary(first)["left_out"] == summary(other)["left_out"] != {}
    np.testing.assert_array_equal(said(first)[0], said(other)[0])


@pytest.mark.parametrize("options", [{}, {"trials": 2}, {"trials": 2, "budget": "1h"}])
@pytest.mark.parametrize("stays_first", [False, True])
def test_each_split_has_its_own_members_and_the_first_chooses_the_rows(
    fitted, tmp_path, monkeypatch, options, stays_first
):
    data = table(is_round=True, train_rows=None)
    options = {"folds": 2, **options}
    last = planned(data, **options)["ensemble"].probe.task.rows

    def gains(fitted, costly, target, truth):
        return {"svm": float(np.array_equal(truth.y, data.y[last.held]) != stays_first)}

    monkeypatch.setattr(probing, "_gains", gains)
    run = chainforest.run(data, tmp_path, **options)
    assert statuses(run, "svm") == ["ok" if stays_first else "skipped"] * 2
    ensembles = run.results[run.results["method"] == "ensemble"]
    assert (ensembles["accuracy"] > 0.9).tolist() == [stays_first, not stays_first]
    monkeypatch.setattr("chainforest.running.execution.executor_for", None)
    assert chainforest.run(data, tmp_path, **options).results["key"].equals(run.results["key"])


def test_a_budget_too_short_for_the_probe_does_without_the_member(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("chainforest.running.execution.PROBING_SHARE", 1e-4)
    run = chainforest.run(table(is_round=True), tmp_path, budget="1h")
    assert "svm" not in dict(fitted)
    assert summary(run)["left_out"] == {"svm": "it did not fit the budget"}
    assert "did not fit the budget of 1h" in run.results.set_index("method").loc["svm", "error"]


def test_a_member_that_fails_on_the_sample_is_not_judged(fitted, tmp_path, monkeypatch):
    cls = find_method("svm", "multi-class").estimator_class()
    fit = cls._fit

    def picky(self, X, y, context):
        if len(y) == SAMPLE:
            raise ValueError("too few rows")
        fit(self, X, y, context)

    monkeypatch.setattr(cls, "_fit", picky)
    run = chainforest.run(table(), tmp_path)
    assert (statuses(run, "svm"), summary(run)["left_out"]) == (["ok"], {})


def test_labels_are_probed_too(plain_executor, defaults, tmp_path):
    defaults("multi-label", **{"powerset-svm": steep})
    X, Y = table().X, np.column_stack([table().y, table(is_round=True).y])
    run = chainforest.run(replace(chainforest.load_dataset(X, Y), train_rows=TRAIN), tmp_path)
    assert statuses(run, "powerset-svm") == ["ok"]
    assert members(planned(chainforest.load_dataset(X, Y))["ensemble"].probe.task) == [
        "linear",
        "powerset-svm",
    ]


def test_on_ray_the_run_goes_on_after_its_probe(shared_ray, defaults, tmp_path):
    defaults(svm=steep)
    run = chainforest.run(table(is_round=True), tmp_path, budget="1h")
    assert run.results["status"].tolist() == ["ok"] * 3
