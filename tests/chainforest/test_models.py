"""Export, the saved model, and predict."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import chainforest
from chainforest import InputError
from chainforest.cli.writing import write_table
from chainforest.experiment import MethodEntry, Splits
from chainforest.methods import find_method, revisions
from chainforest.models.refitting import Refit
from chainforest.models.saving import save_model
from chainforest.running.estimators.contenders import make_contender
from chainforest.running.storage.datasets import store_dataset, stored_dataset
from reports.store.folder import RunFolder
from tests import commands
from tests.estimators import INSTALLED
from tests.model_fixtures import FIXTURES, fitted_model, small_params, user_table

FOREST = FIXTURES / "models-1/multi-class-forest.model"
OWN = "tests.user_models:Trapped"


@pytest.fixture(scope="module")
def work(tmp_path_factory, plain_executor):
    """For each kind of task, a run of every method. The multi-class one has a user's own too."""
    folder = tmp_path_factory.mktemp("models")
    user_table().to_csv(data := folder / "data.csv", index=False)
    for kind, roles, own in [
        ("multi-label", {"labels": "a_b&c,$x$", "drop": "kind"}, []),
        ("multi-class", {"target": "kind", "drop": "a_b&c,$x$"}, [OWN]),
    ]:
        methods = [
            {"method": m.name, "params": small_params(m)} for m in INSTALLED if m.kind == kind
        ]
        chainforest.run(data, methods=[*methods, *own], holdout=0.3, out=folder / kind, **roles)
    return folder


def test_every_method_predicts_the_same_in_a_new_process_without_the_run(work, tmp_path):
    run = shutil.copytree(work, tmp_path / "runs")
    rows = user_table().assign(colour=lambda t: t["colour"].replace("blue", "unseen"))
    rows.iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    expected = {}
    for method in INSTALLED:
        name = f"{method.kind}-{method.name}.model"
        model = chainforest.export(run / method.kind, tmp_path / name, method=method.name)
        expected[name] = [
            apply(rows).to_dict("list") for apply in (model.predict, model.predict_proba)
        ]
    shutil.rmtree(run)
    script = """
import json, pathlib, pickle, sys
sys.modules["ray"] = None
import chainforest.models.archive
assert "torch" not in sys.modules
import torch
pickle.loads = pickle.load = None
models = {path.name: chainforest.load_model(path) for path in pathlib.Path().glob("*.model")}
print(json.dumps({
    name: [apply("new.csv").to_dict("list") for apply in (model.predict, model.predict_proba)]
    for name, model in models.items()
}))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=commands.environment()
    )
    assert json.loads(output) == expected
    for name in expected:  # nothing that another scikit-learn could fail to build
        with zipfile.ZipFile(tmp_path / name) as archive:
            assert b'"__module__": "sklearn' not in archive.read("estimator.skops"), name
    assert list(expected["multi-label-rbcc.model"][0]) == ["a_b&c", "$x$"]
    assert set(expected["multi-class-forest.model"][0]["kind"]) == {"<script>", "=1+1", "plain"}


def test_a_users_own_class_needs_the_flag(work, monkeypatch):
    with pytest.raises(InputError, match="--trust-code"):
        chainforest.export(work / "multi-class", work / "own.model", method=OWN)
    export = ["export", "multi-class", "--out", "own.model", "--method", OWN]
    commands.chainforest(*export, "--trust-code", cwd=work)
    monkeypatch.delitem(sys.modules, "tests.user_models")
    with pytest.raises(InputError, match=r"user_models.Trapped.*--trust-code"):
        chainforest.load_model(work / "own.model")
    assert "tests.user_models" not in sys.modules
    printed = commands.chainforest("predict", "own.model", "data.csv", "--trust-code", cwd=work)
    assert len(printed.stdout.splitlines()) == 91


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give --dataset: labels, classes"),
        ({"dataset": "clases"}, "Did you mean 'classes'"),
        ({"dataset": "classes", "method": "forrest"}, "Did you mean 'forest'"),
    ],
)
def test_export_says_what_it_cannot_find(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        chainforest.export(FIXTURES / "run-1", tmp_path / "model", **options)


def test_export_takes_the_best_method_and_replaces_only_a_model(tmp_path):
    results = commands.table(FIXTURES / "run-1").query("dataset == 'classes' and status == 'ok'")
    for _ in range(2):
        model = chainforest.export(FIXTURES / "run-1", tmp_path / "model", dataset="classes")
    assert results.set_index("method")["accuracy"][model.method] == results["accuracy"].max()
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="is not a model"):
        chainforest.export(FIXTURES / "run-1", tmp_path / "notes", dataset="classes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_export_warns_of_a_method_that_has_changed_since_the_run(tmp_path, work):
    flags = ["--out", tmp_path / "model", "--dataset"]
    changed = commands.in_process(
        "export", FIXTURES / "run-1", *flags, "labels", "--method", "rbcc"
    )
    assert changed.stderr.startswith("Warning: rbcc has changed since this run")
    assert not commands.in_process("export", FIXTURES / "run-1", *flags, "classes").stderr
    current = ["export", work / "multi-label", *flags[:2], "--method", "rbcc"]
    assert not commands.in_process(*current).stderr


@pytest.mark.parametrize(
    ("column", "form", "has_changed"),
    [
        (np.sqrt(np.arange(40)), "dense", False),
        (np.sqrt(np.arange(40)), "scaled", True),
        (pd.date_range("2024-01-01", periods=40), "dense", True),
        (["north", "south", "east"] * 13 + ["west"], "frame", True),
    ],
)
def test_an_unchanged_method_may_get_other_input_than_in_an_older_run(column, form, has_changed):
    rows = pd.DataFrame({"a": np.sin(np.arange(40)), "b": column})
    data = chainforest.load_dataset(rows, np.arange(40) % 2)
    forest = make_contender(MethodEntry(method="forest", input=form), data.kind, data.labels)
    assert forest.has_other_input_since({}, data) == has_changed
    assert not forest.has_other_input_since(revisions(), data)


def test_our_class_named_by_its_module_follows_its_methods_revision():
    def named(method):
        return make_contender(MethodEntry(method=method), "multi-label", ("a", "b"))

    changed = named("rbcc:RBCCClassifier")
    same = named(find_method("majority", "multi-label").estimator)
    assert (changed.is_revised_since({}), changed.is_revised_since(revisions())) == (True, False)
    assert not same.is_revised_since({})
    assert changed.code == [*same.code, find_method("rbcc", "multi-label").revision]


def test_without_a_runs_positive_class_the_model_takes_the_rarer(tmp_path):
    data = chainforest.load_dataset(
        pd.DataFrame({"x": range(9), "k": list("aabbbbbbb")}), target="k"
    )
    results = pd.DataFrame([{"dataset": "d", "method": "forest", "status": "ok", "params": "{}"}])
    results = results.assign(split="test", repeat=0, train_rows=6, ensemble=None, decision=None)
    chosen = {"dataset": "d", "method": "forest", "metric": "accuracy", "positive": None}
    results, chosen["score"] = results.assign(key="k", best_accuracy=None), 1.0
    trials = commands.table(FIXTURES / "run-1", "trials").iloc[:0]
    run = (data, results, trials, 0, str(tmp_path), {}, Splits())
    refit = Refit(chosen, lambda name: MethodEntry(method=name), *run)
    assert refit.model().positive == "a"


def test_a_run_of_format_1_opens_whole(tmp_path):
    run = Path(shutil.copytree(FIXTURES / "run-1", tmp_path / "run"))
    tables = RunFolder(run).tables()
    assert all(len(table) for table in tables.values())
    folder = RunFolder(run)
    folder.gather()
    gathered = folder.tables()
    # Format 1's table has no libraries, which gathering takes from the stored tasks.
    for found in (tables, gathered):
        found["results"] = found["results"].drop_columns("libraries")
    assert gathered == tables
    commands.in_process("report", run)
    assert "cascade-log" in (run / "report.html").read_text()


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="colour"):
        chainforest.load_model(FOREST).predict(user_table().drop(columns="colour"))


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(tmp_path):
    predictions = pd.DataFrame({"=A1": ["=1+1", "-1", "plain"]})
    write_table(predictions, os.fspath(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().split() == ["'=A1", "'=1+1", "-1", "plain"]
    write_table(predictions, os.fspath(tmp_path / "out.parquet"))
    assert pd.read_parquet(tmp_path / "out.parquet").equals(predictions)


def tree_model(data):
    return fitted_model("tree", DecisionTreeClassifier(), data)


def test_reading_options_reach_predict_which_prints_its_warnings(tmp_path):
    (tmp_path / "t.csv").write_text("x,c,k\n1,a,low\n-999,a,gap\n9,a,high\n")
    (tmp_path / "new.csv").write_text("x,c\n-999,b\n")
    data = chainforest.load_dataset(tmp_path / "t.csv", target="k", missing="-999")
    folder = RunFolder(shutil.copytree(FIXTURES / "run-1", tmp_path / "run"))
    # An earlier run stored the same numbers, read with other options.
    store_dataset(folder, replace(data, conventions=type(data.conventions)()))
    store_dataset(folder, data)
    save_model(tree_model(stored_dataset(folder, "t", data.fingerprint)), tmp_path / "model", {})
    printed = commands.chainforest("predict", "model", "new.csv", cwd=tmp_path)
    assert printed.stdout.split() == ["k", "gap"]
    assert printed.stderr.startswith("Warning: In column 'c', 1 of 1 rows")
    assert printed.stderr.count("\n") == 1


def test_export_keeps_the_conventions(tmp_path):
    chainforest.export(FIXTURES / "run-1", tmp_path / "model", dataset="classes", method="majority")
    model = chainforest.load_model(tmp_path / "model")
    assert (model.conventions.mark, model.target) == (".", "kind")


@pytest.mark.parametrize(
    "y", [[3, -1, 3], [True, False, True], ["1", "0", "1"], pd.Categorical(["1", "0", "1"])]
)
def test_classes_come_back_as_they_were_given(y, tmp_path):
    predicted = tree_model(chainforest.load_dataset(np.eye(3), y)).predict(np.eye(3))
    assert list(map(repr, predicted["class"].tolist())) == list(map(repr, y))
    write_table(predicted, os.fspath(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().split()[1:] == list(map(str, y))


@pytest.mark.parametrize("y", [[1, 0, 1], [0, 0, 0]])
def test_probabilities_of_one_label(y):
    model = tree_model(chainforest.load_dataset(np.eye(3), np.array(y)[:, None]))
    assert model.predict_proba(np.eye(3))["label_1"].tolist() == y
