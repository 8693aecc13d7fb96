"""Export, the saved model, and predict."""

import io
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
from chainforest.data import Encoder
from chainforest.methods import METHODS
from chainforest.models.archive import VersionWarning, refuse_other_file, save_model
from chainforest.models.model import Model
from chainforest.models.writing import write_predictions
from chainforest.running.stored_data import store_dataset, stored_dataset
from reports.store.folder import RunFolder
from tests import commands
from tests.commands import ROOT

FIXTURES = ROOT / "tests/fixtures"
SMALL = {"epochs": 2, "n_networks": 1, "n_estimators": 4, "folds": 2, "max_layers": 2}


def user_table(n_rows=90):
    random = np.random.default_rng(0)
    size, colour = random.normal(size=n_rows), random.choice(["red", "green", "blue"], n_rows)
    return pd.DataFrame(
        {
            "size": np.where(np.arange(n_rows) % 9, size, np.nan),
            "colour": colour,
            "a_b&c": (size > 0).astype(int),
            "$x$": (colour == "red").astype(int),
            "kind": np.where(size > 0.5, "<script>", np.where(colour == "red", "=1+1", "plain")),
        }
    )


def small(method):
    known = method.estimator_class()(**method.params).get_params()
    return {"method": method.name, "params": {n: v for n, v in SMALL.items() if n in known}}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A run of every method, and of one of the user's own."""
    folder = tmp_path_factory.mktemp("models")
    user_table().to_csv(folder / "data.csv", index=False)
    shutil.copy(ROOT / "tests/user_models.py", folder)
    methods = [f'{{ method = "{n}", params = {{ {p} }} }}' for n, p in toml_methods().items()]
    (folder / "study.toml").write_text(f"""
        datasets = [
            {{ name = "multi-label", source = "data.csv", labels = "a_b&c,$x$", drop = "kind" }},
            {{ name = "multi-class", source = "data.csv", target = "kind", drop = "a_b&c,$x$" }},
        ]
        methods = [{", ".join(methods)}, "user_models:Trapped"]
        splits.holdout = 0.3
    """)
    commands.chainforest("run", "study.toml", "--out", "run", cwd=folder)
    return folder


def toml_methods():
    entries = (small(method) for method in METHODS)
    return {e["method"]: ", ".join(f"{n} = {v}" for n, v in e["params"].items()) for e in entries}


@pytest.mark.ray
def test_every_method_predicts_the_same_in_a_new_process_without_the_run(work, tmp_path):
    run = shutil.copytree(work / "run", tmp_path / "run")
    rows = user_table().assign(colour=lambda t: t["colour"].replace("blue", "unseen"))
    rows.iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    expected = {}
    for method in METHODS:
        name = f"{method.kind}-{method.name}.model"
        model = chainforest.export(run, tmp_path / name, method=method.name, dataset=method.kind)
        expected[name] = [
            apply(rows).to_dict("list") for apply in (model.predict, model.predict_proba)
        ]
    shutil.rmtree(run)
    script = """
import json, pathlib, pickle, sys
sys.modules["ray"] = None
import chainforest, torch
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
    assert list(expected["multi-label-rbcc.model"][0]) == ["a_b&c", "$x$"]
    assert set(expected["multi-class-forest.model"][0]["kind"]) == {"<script>", "=1+1", "plain"}


@pytest.mark.ray
def test_a_users_own_class_needs_the_flag(work):
    export = ["export", "run", "--out", "own.model", "--dataset", "multi-class"]
    export += ["--method", "user_models:Trapped"]
    assert "--trust-code" in commands.chainforest(*export, cwd=work, expect=2).stderr
    commands.chainforest(*export, "--trust-code", cwd=work)
    with pytest.raises(InputError, match=r"user_models.Trapped.*--trust-code"):
        chainforest.load_model(work / "own.model")
    assert "user_models" not in sys.modules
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


def test_a_run_of_format_1_opens_whole(tmp_path):
    run = Path(shutil.copytree(FIXTURES / "run-1", tmp_path / "run"))
    tables = RunFolder(run).tables()
    assert all(len(table) for table in tables.values())
    folder = RunFolder(run)
    folder.gather()
    assert folder.tables() == tables
    commands.chainforest("report", run)
    assert "cascade-log" in (run / "report.html").read_text()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models-1/*.model")), ids=lambda p: p.stem)
def test_a_model_of_format_1_gives_its_recorded_probabilities(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    found = chainforest.load_model(path).predict_proba(path.parent / "rows.csv")
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected), check_dtype=False, atol=1e-4)


FOREST = FIXTURES / "models-1/multi-class-forest.model"


def test_a_damaged_or_newer_model_is_a_clear_error(tmp_path):
    content, newer = FOREST.read_bytes(), io.BytesIO()
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr("model.json", '{"format": "chainforest model", "format_version": 2}')
    middle = len(content) // 2
    for damaged, message in [
        (b"", "damaged"),
        (content[:middle], "damaged"),
        (content[:middle] + bytes(9) + content[middle + 9 :], "damaged"),
        (newer.getvalue(), "format 2.*Upgrade"),
    ]:
        (tmp_path / "model").write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            chainforest.load_model(tmp_path / "model")


def test_a_tree_that_points_outside_itself_is_refused(tmp_path):
    model = chainforest.load_model(FOREST)
    model.estimator.layers_[0].members[0].trees[0].children_right[0] = 10**6
    save_model(model, tmp_path / "model", {})
    with pytest.raises(InputError, match="points outside"):
        chainforest.load_model(tmp_path / "model")


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="colour"):
        chainforest.load_model(FOREST).predict(user_table().drop(columns="colour"))


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(tmp_path):
    predictions = pd.DataFrame({"=A1": ["=1+1", "-1", "plain"]})
    write_predictions(predictions, os.fspath(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().split() == ["'=A1", "'=1+1", "-1", "plain"]
    write_predictions(predictions, os.fspath(tmp_path / "out.parquet"))
    assert pd.read_parquet(tmp_path / "out.parquet").equals(predictions)


def tree_model(data):
    encoder = Encoder(data.features).fit(data.X)
    tree = DecisionTreeClassifier().fit(encoder.transform(data.X), data.y)
    return Model("tree", data.kind, data.labels, data.target, encoder, tree, data.conventions)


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
    write_predictions(predicted, os.fspath(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().split()[1:] == list(map(str, y))


@pytest.mark.parametrize("y", [[1, 0, 1], [0, 0, 0]])
def test_probabilities_of_one_label(y):
    model = tree_model(chainforest.load_dataset(np.eye(3), np.array(y)[:, None]))
    assert model.predict_proba(np.eye(3))["label_1"].tolist() == y


def described_otherwise(path, **changes):
    with zipfile.ZipFile(FOREST) as source, zipfile.ZipFile(path, "w") as copy:
        copy.writestr("model.json", json.dumps(json.loads(source.read("model.json")) | changes))
        for name in source.namelist()[1:]:
            copy.writestr(name, source.read(name))
    return path


def test_loading_checks_the_estimator_and_its_version(tmp_path):
    with pytest.warns(VersionWarning, match="scikit-learn 0.1"):
        model = chainforest.load_model(
            described_otherwise(tmp_path / "old", versions={"scikit-learn": "0.1"})
        )
    save_model(replace(model, estimator=[1]), tmp_path / "list", {})
    with pytest.raises(InputError, match="a list, which cannot predict"):
        chainforest.load_model(tmp_path / "list")


def test_a_model_that_is_not_replaced_is_described(tmp_path):
    with pytest.raises(InputError, match="newer chainforest"):
        refuse_other_file(described_otherwise(tmp_path / "newer", format_version=2))
    (tmp_path / "cut").write_bytes(FOREST.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged or cut short"):
        refuse_other_file(tmp_path / "cut")
