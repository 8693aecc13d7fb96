"""A tuned run on data sets that differ only in their test rows."""

import json
from types import SimpleNamespace

import pytest
from sklearn.metrics import accuracy_score, f1_score, hamming_loss
from sklearn.preprocessing import MultiLabelBinarizer

from chainforest.data.catalogue.built_in import digits, known_dag
from tests.commands import as_frame, in_process, table, working_in

EXPERIMENT = """
datasets = [
    { name = "labels", source = "labels.csv", test = "labels-test.csv", labels = "y*" },
    { name = "labels-2", source = "labels.csv", test = "labels-changed.csv", labels = "y*" },
    { name = "classes", source = "classes.csv", test = "classes-test.csv", target = "class" },
    { name = "classes-2", source = "classes.csv", test = "classes-changed.csv", target = "class" },
]
methods = [
    { method = "rbcc", params = { epochs = 6, n_networks = 1 } },
    { method = "cascade-log", params = { n_estimators = 6, folds = 2 } },
    { method = "cascade-linear", paper = true, params = { n_estimators = 6 } },
    "majority",
]
metric = "macro_f1"
inner_folds = 2
tuning.trials = 3
"""


def write_files(folder):
    """The changed test files have other labels, and other features in their second half."""
    for name, frame in [
        ("labels", as_frame(known_dag(n_rows=300))),
        ("classes", as_frame(digits(), 300)),
    ]:
        train, test = frame.iloc[:200], frame.iloc[200:]
        outputs = [column for column in frame if column.startswith(("y", "class"))]
        changed = test.copy()
        changed[outputs] = test[outputs].to_numpy()[::-1]
        changed.iloc[50:, : -len(outputs)] *= 100
        for suffix, rows in [("", train), ("-test", test), ("-changed", changed)]:
            rows.to_csv(folder / f"{name}{suffix}.csv", index=False)
    (folder / "study.toml").write_text(EXPERIMENT)


@pytest.fixture(scope="module")
def study(plain_executor, tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("work"))
    with working_in(folder):
        in_process("run", "study.toml")
    return SimpleNamespace(folder=folder, run=folder / "runs/study")


def test_every_dag_trial_and_layer_is_recorded(study):
    assert set(table(study.run, "dag_edges")["learner"]) == {"hill-climb", "pc", "chow-liu"}
    assert table(study.run, "trials").groupby(["dataset", "method"]).size().tolist() == [3] * 6
    assert table(study.run)["status"].value_counts().to_dict() == {"ok": 10, "skipped": 6}
    assert (
        table(study.run, "layers").groupby(["dataset", "method"])["chosen"].sum().tolist()
        == [1] * 4
    )


@pytest.mark.parametrize("name", ["labels", "classes"])
def test_no_test_row_reaches_the_dag_the_scaling_the_tuning_a_threshold_or_the_depth(study, name):
    def both(table_name, columns, query="index >= 0"):
        rows = table(study.run, table_name).query(query)
        return [
            rows[rows["dataset"] == n][columns].to_json(orient="values")
            for n in (name, f"{name}-2")
        ]

    for arguments in [
        ("predictions", ["method", "row", "predicted", "probabilities"], "row < 250"),
        ("results", ["method", "params", "decision"], "decision.notna()"),
        ("dag_edges", ["rows", "learner", "parent", "child"]),
        ("trials", ["method", "trial", "params", "score"]),
        ("layers", ["method", "layer", "validation_accuracy", "chosen"]),
    ]:
        original, changed = both(*arguments)
        assert original == changed, arguments[0]
        is_of_the_other_kind = arguments[0] == {"labels": "layers", "classes": "dag_edges"}[name]
        assert original != "[]" or is_of_the_other_kind, arguments[0]
    original, changed = both("predictions", ["actual"])
    assert original != changed


def test_the_metrics_are_scikit_learns_on_the_stored_predictions(study):
    results = table(study.run).set_index(["dataset", "method"])
    tasks = table(study.run, "predictions").groupby(["dataset", "method"])
    assert len(tasks) == 10
    for task, rows in tasks:
        binarizer = MultiLabelBinarizer().fit([*rows["actual"], *rows["predicted"]])
        pair = [binarizer.transform(rows[column]) for column in ("actual", "predicted")]
        expected = {
            f"{a}_f1": f1_score(*pair, average=a, zero_division=0) for a in ("macro", "micro")
        }
        if task[0].startswith("labels"):
            expected |= {
                "subset_accuracy": accuracy_score(*pair),
                "hamming_loss": hamming_loss(*pair),
            }
        else:
            expected["accuracy"] = accuracy_score(*pair)
        assert results.loc[task, list(expected)].to_dict() == pytest.approx(expected)


def test_running_again_does_nothing_and_gives_the_same_tables(study):
    before = table(study.run)
    with working_in(study.folder):
        assert "0 tasks to run, 10 done before" in in_process("run", "study.toml").stderr
    assert table(study.run).equals(before)
    manifest = json.loads((study.run / "manifest.json").read_text())
    assert manifest["format_version"] == 3
    assert manifest["experiment"]["tuning"]["trials"] == 3
    assert manifest["versions"]["ray"]
