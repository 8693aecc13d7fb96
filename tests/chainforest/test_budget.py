"""`--budget`: what is started, what is compared, and how a later run goes on."""

import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import chainforest
from chainforest import InputError
from chainforest import method_costs as costs
from chainforest.budget import Deadline, budget_seconds
from chainforest.data import Dataset, Feature
from chainforest.running.budget import cutting as budgeting
from chainforest.running.budget.cutting import cut, schedule_for, trial_counts
from chainforest.running.budget.schedule import Schedule
from chainforest.running.execute.results import TaskNode, members_of
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Task
from chainforest.sources import load_sources, resolve_experiment
from reports.store.folder import RunFolder
from tests.commands import in_process, on_the_plain_executor
from tests.generators import classed_rows


class Waiting(GaussianNB):
    """Its fit never ends while the file `gate` exists, unless `var_smoothing` is its default."""

    def __init__(self, gate="", var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.gate = gate

    def fit(self, X, y):
        import os

        while self.var_smoothing != 1e-9 and os.path.exists(self.gate):
            time.sleep(0.05)
        return super().fit(X, y)


def small():
    return chainforest.load_dataset(*classed_rows(), name="small")


def large(**options):
    """The plan for a table that is never fitted."""
    X, y = np.zeros((200_000, 40), np.float32), np.arange(200_000) % 3
    data = Dataset("large", "multi-class", X, y, (Feature(""),) * 40, ("a", "b", "c"))
    experiment = resolve_experiment(data, options)
    return plan_tasks(experiment, load_sources(experiment, data, None))


def has(keys):
    return lambda node: node.key in keys


def scheduled(plan, seconds):
    tasks = [task for task in plan if isinstance(task, Task)]
    schedule = Schedule(tasks, Deadline(seconds, time.monotonic() + seconds))
    work = [node for task in tasks for node in members_of(task) or [TaskNode(task)]]
    return schedule, list(schedule.admitted(work, lambda: 2, set()))


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        *[("2m", 120), ("90s", 90), ("1h", 3600), ("45", 45), (45, 45), (0.5, 0.5), ("1d", 86400)],
        *[
            ("1h30m", 5400),
            ("1,5h", 5400),
            ("2 min", 120),
            ("2M", 120),
            (timedelta(minutes=2), 120),
        ],
    ],
)
def test_a_budget_as_people_write_it(given, seconds):
    assert budget_seconds(given) == seconds


@pytest.mark.parametrize("given", ["soon", "", "0", "-2m", "inf", "nan", True, "2m30", "2:30"])
def test_another_is_refused(given):
    with pytest.raises(InputError, match="--budget must be a time such as 90s"):
        chainforest.run(small(), budget=given)


@pytest.mark.parametrize("lines", ['budget = "2m"', "[resources]\nbudget = 120"])
def test_the_key_and_the_flag_that_overrides_it(lines, tmp_path):
    (path := tmp_path / "study.toml").write_text(f'datasets = ["digits"]\n{lines}')
    assert resolve_experiment(path, {}).resources.budget == 120
    assert resolve_experiment(path, {"budget": "1h"}).resources.budget == 3600


def test_trials_grow_in_steps():
    assert [trial_counts(n) for n in (0, 1, 3, 4, 20)] == [[0], [1], [0, 3], [0, 4], [0, 4, 16, 20]]


def test_leading_methods_go_first_then_members_and_what_is_hopeless_never_starts():
    _, work = scheduled(large(holdout=0.2, methods="ensemble,svm,blend,majority"), 80)
    names = list(dict.fromkeys(node.task.contender.name for node in work))
    assert names[:3] == ["majority", "linear", "lightgbm"]
    assert names.index("forest") < names.index("blend")
    assert "svm" not in names


def test_where_the_leading_methods_cannot_have_every_split_all_get_fewer():
    schedule, work = scheduled(plan := large(methods="ensemble"), 110)
    assert 1 <= len(schedule.splits) < 5
    # The deadline stops `mlp` on its last split, and `forest` in its inner folds.
    last = max(split for _, split, _ in schedule.splits)
    stopped = (f"large, mlp, {last}", f"large, forest, {last}, inner")
    admitted = {split for _, split, _ in schedule.splits}
    work = [node for node in work if node.title.split(", ")[2] in admitted]
    work = [node for node in work if not node.title.startswith(stopped)]
    rows = cut(plan, has({node.key for node in work}), schedule)
    kept = [row for row in rows if isinstance(row, Task)]
    splits = {row.contender.name: set() for row in kept}
    for row in kept:
        splits[row.contender.name].add(row.split.name)
    assert set(splits) == {
        "linear",
        "lightgbm",
        "lightgbm-features",
        "tabm",
        "discriminant",
        "kernel-ridge",
        "forest",
        "ensemble",
    }
    assert all(names == admitted for names in splits.values())
    assert all(set(row.left_out) == {"mlp", "forest", "svm"} for row in kept if row.members)


def test_a_split_goes_before_a_leading_member_does():
    schedule, work = scheduled(plan := large(methods="ensemble", folds=3), 3600)
    ended = {
        node.key for node in work if not node.title.startswith("large, lightgbm, fold-3, inner")
    }
    rows = cut(plan, has(ended), schedule)
    kept = {row.split.name: row.left_out for row in rows if isinstance(row, Task) and row.members}
    assert list(kept) == ["fold-1", "fold-2"]
    assert not any("lightgbm" in left_out for left_out in kept.values())


def test_a_method_of_unknown_cost_comes_after_the_cheap_and_before_the_dear():
    _, work = scheduled(large(holdout=0.2, methods=["blend", GaussianNB(), "discriminant"]), 200)
    assert [node.task.contender.name for node in work] == ["discriminant", "GaussianNB", "blend"]


def test_no_more_splits_are_started_than_the_ensemble_has_time_for():
    plan, deadline = large(methods="ensemble", repeats=3), Deadline(60, 0)
    schedule = schedule_for(plan, deadline, ())
    ensembles = sum(bool(task.members) for task in schedule.tasks)
    assert 1 <= ensembles < 15
    assert -schedule.deadline.end > ensembles * costs.combining(50_000, 40_000, 3, False)


def test_with_no_time_all_is_skipped_and_the_command_fails(tmp_path):
    command = ["run", "digits", "--budget", "0.1s", "--allow-failures", "--out", tmp_path]
    done = in_process(*command, expect=1)
    assert "Failed: the budget let no method learn from digits" in done.stdout
    assert "to keep to the budget of 0.1s" in done.stderr
    assert set(RunFolder(tmp_path).tables()["results"]["status"].to_pylist()) == {"skipped"}
    assert "no method finished within the budget" in (tmp_path / "report.html").read_text()
    assert (
        "no finished result" in in_process("export", tmp_path, "--out", "x.model", expect=2).stderr
    )


@pytest.fixture
def gate(shared_ray, tmp_path, monkeypatch):
    """What can finish is stored by the tests beforehand, so they hold on a machine of any speed."""
    monkeypatch.setattr("chainforest.running.execution.SHORTEST_WORK", 0)
    monkeypatch.setattr(budgeting, "CLOSING_SECONDS", 600)
    (path := tmp_path / "gate").touch()
    return path


def run_here(*arguments, **options):
    """Only a run whose deadline has to stop a fit needs Ray."""
    with on_the_plain_executor():
        return chainforest.run(*arguments, **options)


def test_a_method_that_never_ends_is_skipped_and_more_time_goes_on(gate, tmp_path):
    slow, out = ("slow", Waiting(str(gate), 0.1)), tmp_path / "run"
    methods = [slow, {"method": "ensemble", "members": ["discriminant", "slow"]}]
    run_here(small(), out, folds=2, methods=[{**methods[1], "members": ["discriminant"]}])
    before = {path: path.stat().st_mtime_ns for path in out.glob("store/fits/*")}

    results = chainforest.run(small(), out, folds=2, methods=methods, budget=603).results
    assert results["status"].tolist() == ["skipped", "ok", "ok"] * 2
    assert "did not fit the budget of 603s" in results["error"][0]
    assert results["note"][2] == "slow is left out: it did not fit the budget"

    gate.unlink()
    damaged = min(before, key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-9])
    del before[damaged]
    results = run_here(small(), out, folds=2, methods=methods, budget="1h").results
    assert set(results["status"]) == {"ok"}
    assert all(path.stat().st_mtime_ns == written for path, written in before.items())
    unhurried = run_here(small(), out, folds=2, methods=methods).results
    assert unhurried["key"].tolist() == results["key"].tolist()
    hurried = run_here(small(), out, folds=2, methods=[*methods, "svm"], budget=0.01).results
    assert hurried["status"].tolist() == ["ok", "skipped", "ok", "ok"] * 2


def test_all_methods_get_the_trials_that_all_could_finish(gate, tmp_path, capsys):
    slow = {"method": Waiting(str(gate)), "name": "slow", "space": {"var_smoothing": [0.1]}}
    options = {"methods": [slow, "discriminant"], "holdout": 0.3, "out": tmp_path / "run"}
    run_here(small(), **options)
    run = chainforest.run(small(), trials=2, budget=605, **options)
    assert (set(run.results["status"]), len(run.trials)) == ({"ok"}, 0)
    assert "allowed 0 of the 2 trials" in capsys.readouterr().err
    assert "allowed 0 of the 2 trials" in Path(run.report).read_text()
    gate.unlink()
    run = run_here(small(), trials=2, budget="1h", **options)
    assert run.trials.groupby("method").size().tolist() == [2, 2]
