"""`ensemble` in a run: who takes part, what is fitted, and what is exported."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import chainforest
from chainforest import InputError
from chainforest.methods import find_method
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Skipped
from chainforest.sources import load_sources, resolve_experiment
from tests import stores
from tests.commands import in_process, table
from tests.generators import labelled_rows
from tests.model_fixtures import messages_table

DEFAULTS = list(find_method("ensemble", "multi-class").members)
FOREST = {"method": "forest", "params": {"n_estimators": 15}, "space": {"min_samples_leaf": [1, 9]}}
SMALL = [FOREST, {"method": "ensemble", "members": ["forest", "discriminant", "majority"]}]


class Broken(GaussianNB):
    """Fails on fewer than `fewest` rows."""

    def __init__(self, fewest=10**6):
        super().__init__()
        self.fewest = fewest

    def fit(self, X, y):
        if len(y) < self.fewest:
            raise RuntimeError("too <few> rows")
        return super().fit(X, y)


def rows(n_rows=400, **changes):
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=3, random_state=1)
    data = chainforest.load_dataset(pd.DataFrame(X).add_prefix("x"), y, name="rows")
    return replace(data, train_rows=n_rows * 5 // 8, **changes)


def planned(data, **options):
    experiment = resolve_experiment(data, options)
    plan = plan_tasks(experiment, load_sources(experiment, data, None))
    return {own.method if isinstance(own, Skipped) else own.contender.name: own for own in plan}


def members(task):
    return [member.contender.name for member in task.members]


def fits(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("store/fits/*")}


def summary(run):
    return json.loads(run.results.set_index("method").loc["ensemble", "ensemble"])


def said(run):
    own = table(run.path, "predictions").query("method == 'ensemble'")
    return np.stack(own["probabilities"]), own["predicted"].map(tuple).tolist()


@pytest.fixture(scope="module")
def first(plain_executor, tmp_path_factory):
    return chainforest.run(rows(), tmp_path_factory.mktemp("run"), methods=SMALL, metric="macro_f1")


@pytest.fixture
def out(first, tmp_path):
    return shutil.copytree(first.path, tmp_path / "run")


def test_it_is_a_default_and_brings_its_members_as_rows():
    everything = planned(rows())
    assert members(everything["ensemble"]) == DEFAULTS
    assert "blend" not in everything
    assert list(planned(rows(), methods="ensemble")) == [*DEFAULTS, "ensemble"]


def test_named_methods_join_and_the_members_key_overrides():
    named = ["ensemble", "cascade-log", "majority", GaussianNB(), FOREST]
    task = planned(rows(), methods=named)["ensemble"]
    assert members(task) == [*DEFAULTS, "cascade-log", "GaussianNB"]
    assert task.members[DEFAULTS.index("forest")].contender.estimator.n_estimators == 15
    plan = planned(rows(), methods=["blend", {"method": "ensemble", "members": ["svm", "mlp"]}])
    assert (set(plan), members(plan["ensemble"])) == (
        {"blend", "svm", "mlp", "ensemble"},
        ["svm", "mlp"],
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"method": "ensemble", "members": ["forrest"]}, "Did you mean 'forest'"),
        ({"method": "ensemble", "members": ["ensemble"]}, "cannot be a member"),
        ({"method": "ensemble", "members": []}, "members"),
        ({"method": "ensemble", "members": ["rbcc"]}, "'rbcc' does not suit"),
        ({"method": "ensemble", "params": {"combiners": ["chain"]}}, "some of pool, log, greedy"),
        ({"method": "ensemble", "space": {"prune": [True, False]}}, "tune an ensemble's members"),
        ({"method": "forest", "members": ["svm"]}, "only an ensemble has members"),
    ],
)
def test_bad_settings_are_refused(entry, message):
    with pytest.raises(InputError, match=message):
        planned(rows(), methods=[entry])


def test_picking_from_a_file_keeps_the_members_entries_and_adds_no_default(tmp_path):
    (path := tmp_path / "study.toml").write_text("""
        methods = ["svm", { method = "forest", params = { n_estimators = 7 } }, "ensemble", "blend"]
        datasets = [{ source = "digits" }, { source = "digits", name = "b", methods = ["blend"] }]
    """)
    experiment = resolve_experiment(path, {"methods": "ensemble", "holdout": 0.3})
    plan = {t.group: t for t in plan_tasks(experiment, load_sources(experiment, path, None))}
    assert set(plan) == {("digits", name) for name in [*DEFAULTS, "ensemble"]}
    assert plan["digits", "forest"].contender.estimator.n_estimators == 7


def test_a_member_that_would_never_end_is_skipped_and_large_data_needs_one_fold():
    plan = planned(rows(640_000), methods="ensemble")
    assert (
        "its 2 fits on a split would take" in plan["ensemble"].left_out["svm"] in plan["svm"].reason
    )
    assert len(plan["ensemble"].folds) == 1


def test_its_inner_folds_respect_groups_and_time():
    groups = np.arange(400) // 7
    for fold in planned(rows(groups=groups), methods="ensemble", holdout=0.3)["ensemble"].folds:
        assert not set(groups[fold.train]) & set(groups[fold.held])
    task = planned(rows(), methods="ensemble", holdout=0.3, ordered=True)["ensemble"]
    assert len(task.folds) == 5
    assert all(
        f.train.max() < f.held.min() <= f.held.max() < task.rows.held.min() for f in task.folds
    )


def test_it_learns_drops_what_adds_nothing_and_is_charged_for_its_members(first):
    results = first.results.set_index("method")
    assert results.loc["ensemble", "log_loss"] < results["log_loss"].drop("ensemble").min()
    assert results.loc["ensemble", "fit_seconds"] > results["fit_seconds"].drop("ensemble").sum()
    assert summary(first)["dropped"] == ["majority"]
    assert pd.notna(results.loc["ensemble", "rule"])
    assert "Members of ensemble" in Path(first.report).read_text()


def test_a_further_member_refits_no_other_and_another_metric_nothing(out, monkeypatch):
    before = fits(out)
    more = [
        ("svc", LinearSVC()),
        FOREST,
        {**SMALL[1], "members": ["forest", "discriminant", "svc"]},
    ]
    assert set(chainforest.run(rows(), out, methods=more).results["status"]) == {"ok"}
    assert fits(out).items() > before.items()
    assert len(fits(out)) == len(before) + 6 + 1
    monkeypatch.setattr("chainforest.running.execution.executor_for", None)
    assert set(chainforest.run(rows(), out, methods=more, metric="roc_auc").results["status"]) == {
        "ok"
    }


def test_other_test_labels_change_no_prediction(first, tmp_path):
    y = (data := rows()).y.copy()
    y[data.train_rows :] = (y[data.train_rows :] + 1) % 3
    other = chainforest.run(rows(y=y), tmp_path, methods=SMALL, metric="macro_f1")
    np.testing.assert_array_equal(said(other)[0], said(first)[0])
    assert said(other)[1] == said(first)[1]
    assert other.results["accuracy"].iloc[-1] < first.results["accuracy"].iloc[-1] - 0.3


def test_a_run_that_lost_half_its_work_gives_the_same_rows(first, out):
    for path in [*sorted(out.glob("store/fits/*"))[::2], *out.glob("store/tasks/*")]:
        path.unlink()
    again = chainforest.run(rows(), out, methods=SMALL, metric="macro_f1")
    np.testing.assert_array_equal(said(again)[0], said(first)[0])
    same = ["method", "key", "macro_f1", "log_loss", "decision", "ensemble"]
    pd.testing.assert_frame_equal(again.results[same], first.results[same])


def test_members_that_fail_are_left_out_and_the_report_says_so(out):
    entry = {"method": "ensemble", "members": ["forest", "never", "folds"]}
    methods = [FOREST, ("never", Broken()), ("folds", Broken(250)), entry]
    for _ in range(2):
        run = chainforest.run(rows(), out, methods=methods)
        assert run.results["status"].tolist() == ["ok", "failed", "ok", "ok"]
        assert list(summary(run)["left_out"]) == ["folds", "never"]
    assert "never is left out: it failed: RuntimeError" in run.results["note"].iloc[-1]
    assert "in an inner fold: RuntimeError: too &lt;few&gt; rows" in Path(run.report).read_text()
    alone = chainforest.run(rows(), out, methods=[methods[1], {**entry, "members": ["never"]}])
    assert alone.results["error"].iloc[-1] == "every member failed"


def test_the_export_holds_only_the_members_kept_and_decides_by_the_rule(first, tmp_path):
    in_process("export", first.path, "--method", "ensemble", "--out", tmp_path / "e.model")
    model, data = chainforest.load_model(tmp_path / "e.model"), rows()
    assert [member.name for member in model.estimator.members] == ["forest", "discriminant"]
    assert model.decision is not None
    assert (model.predict(data.X).iloc[:, 0] == data.y).mean() > 0.85
    np.testing.assert_allclose(model.predict_proba(data.X).sum(axis=1), 1, atol=1e-5)


def test_a_member_that_writes_to_its_input_spoils_no_other(plain_executor, tmp_path):
    data = rows()
    data = replace(data, X=100 * data.X + 500)
    scaled = ("scaled", make_pipeline(StandardScaler(copy=False), GaussianNB()))
    entry = {"method": "ensemble", "members": ["scaled", "forest"], "params": {"prune": False}}
    run = chainforest.run(data, tmp_path / "run", methods=[scaled, FOREST, entry])
    model = chainforest.export(run, tmp_path / "e.model", method="ensemble")
    assert (model.predict(data.X).iloc[:, 0] == data.y).mean() > 0.85


def test_an_ensemble_of_one_label_gives_probabilities(plain_executor, tmp_path):
    X, Y = labelled_rows(n_labels=1)
    methods = {"method": "ensemble", "members": ["kernel-ridge"]}
    run = chainforest.run(chainforest.load_dataset(X, Y), tmp_path, methods=methods, holdout=0.3)
    model = chainforest.export(run, tmp_path / "e.model", method="ensemble")
    assert (model.kind, ((model.predict_proba(X) > 0.5) == Y).mean().item() > 0.9) == (
        "multi-label",
        True,
    )


def test_a_live_run_is_exported_from_the_store_that_its_uri_names(plain_executor, tmp_path):
    entry = {"method": "ensemble", "members": ["forest"]}
    with stores.s3() as store:
        run = chainforest.run(data := rows(), store.uri, methods=[FOREST, entry])
        model = chainforest.export(run, tmp_path / "e.model", method="ensemble")
    assert "?" not in run.path
    assert (model.predict(data.X).iloc[:, 0] == data.y).mean() > 0.85


def test_an_export_needs_the_store(first, out, tmp_path):
    (out / f"store/fits/{summary(first)['fit']}.parquet").unlink()
    with pytest.raises(InputError, match="Repeat the run"):
        chainforest.export(out, tmp_path / "e.model", method="ensemble")


def test_a_tuned_member_joins_and_is_exported_with_what_its_search_chose(out, tmp_path):
    stump = {**FOREST, "params": {"n_estimators": 15, "max_depth": 1}, "space": {"max_depth": [8]}}
    methods = [stump, {"method": "ensemble", "members": ["forest"]}]
    run = chainforest.run(rows(), out, methods=methods, trials=2)
    assert summary(run)["members"][0]["params"] == {"max_depth": 8}
    model = chainforest.export(run, tmp_path / "e.model", method="ensemble")
    assert model.estimator.members[0].estimator.max_depth == 8


def test_a_multi_label_ensemble_of_several_forms_predicts_from_raw_text(plain_executor, tmp_path):
    frame = messages_table()
    frame["tags"] = frame.pop("topic") + np.where(
        frame["message"].str.contains("lost"), ",lost", ""
    )
    trees = {"method": "powerset-et", "params": {"n_estimators": 10}}
    entry = {"method": "ensemble", "members": ["kernel-ridge", "powerset-et"]}
    data = chainforest.load_dataset(frame, labels="tags")
    methods = [trees, {**entry, "params": {"prune": False}}]
    run = chainforest.run(data, tmp_path / "run", methods=methods, holdout=0.3)
    assert run.results["subset_accuracy"].iloc[-1] > 0.85
    exported = chainforest.export(run, tmp_path / "e.model", method="ensemble")
    model = chainforest.load_model(tmp_path / "e.model")
    assert list(model.encoder.forms) == ["sparse", "words"]
    pd.testing.assert_frame_equal(model.predict_proba(frame), exported.predict_proba(frame))
    new = {**frame.iloc[0], "message": "I have lost my card"}
    assert model.predict(new).iloc[0].to_dict() == {"card": 1, "loan": 0, "lost": 1}
