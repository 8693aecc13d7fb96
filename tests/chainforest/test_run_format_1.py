"""A run folder of format 1 opens whole, and a run into it keeps what it holds."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import chainforest
from chainforest.running.storage.datasets import stored_dataset
from reports.report import write_report
from reports.store.folder import RunFolder
from tests.commands import ROOT, table, without_charts
from tests.estimators import key_rbcc_as_released

FIXTURE = ROOT / "tests/fixtures/run-1"
STUDY = """
datasets = [
    { name = "labels", source = "data.csv", labels = "a_b&c,$x$", drop = "kind" },
    { name = "classes", source = "data.csv", target = "kind", drop = "a_b&c,$x$" },
]
methods = [
    { method = "rbcc", params = { epochs = 4, n_networks = 1 }, space.dropout = [0.0, 0.2] },
    { method = "forest", params = { n_estimators = 4 }, space = {} },
    { method = "cascade-log", params = { folds = 2, n_estimators = 4 }, space = {} },
    "majority",
]
splits.holdout = 0.3
tuning.trials = 2
"""


@pytest.fixture
def out(tmp_path):
    """A copy of the fixture, beside the file and the experiment that made it."""
    folder = RunFolder(FIXTURE)
    facts = folder.tables("datasets")["datasets"].to_pylist()
    labels, classes = (stored_dataset(folder, f["dataset"], f["fingerprint"]) for f in facts)
    colours = dict(enumerate(labels.features[1].categories))
    frame = pd.DataFrame({"size": labels.X[:, 0], "colour": pd.Series(labels.X[:, 1]).map(colours)})
    frame[list(labels.labels)] = labels.y
    frame.assign(kind=np.array(classes.labels)[classes.y]).to_csv(
        tmp_path / "data.csv", index=False
    )
    (tmp_path / "study.toml").write_text(STUDY)
    return shutil.copytree(FIXTURE, tmp_path / "run")


def run_again(out, **options):
    with without_charts():
        return chainforest.run(out.parent / "study.toml", out, workers=1, **options)


def assert_holds_the_fixture(
    out, names=("results", "trials", "predictions", "layers", "dag_edges")
):
    for name in names:
        old = table(FIXTURE, name)
        pd.testing.assert_frame_equal(table(out, name)[old.columns], old, check_exact=True)


def test_its_report_is_rebuilt_without_a_change_to_its_tables(out):
    write_report(RunFolder(out))
    assert "cascade-log" in (out / "report.html").read_text()
    assert (out / "results.parquet").read_bytes() == (FIXTURE / "results.parquet").read_bytes()


def test_running_again_fits_nothing_and_keeps_keys_scores_and_libraries(out, capsys, monkeypatch):
    key_rbcc_as_released(monkeypatch)
    monkeypatch.setattr("chainforest.versions._version", lambda library: "99")
    for _ in range(2):
        results = run_again(out).results.query("status == 'ok'")
        said = capsys.readouterr().err
        assert "0 tasks to run, 5 done before" in said
        assert "stored results come from numpy 2.4.6, and this is 99" in said
        assert_holds_the_fixture(out)
    assert results["balanced_accuracy"].notna().all()
    assert results[["log_loss", "roc_auc", "outputs"]].isna().all(axis=None)
    assert table(out, "predictions")["probabilities"].isna().all()
    assert json.loads((out / "manifest.json").read_text())["format_version"] == 3


def test_a_metric_of_decisions_needs_no_refit_without_its_rule(out, capsys):
    done = run_again(
        out, metric="balanced_accuracy", decision_rules=False, methods="forest,majority"
    )
    assert "0 tasks to run" in capsys.readouterr().err
    assert done.leaderboard["score"].notna().all()


def test_a_metric_that_needs_probabilities_refits_with_a_note(out, capsys, plain_executor):
    results = run_again(out, metric="log_loss", methods="forest,majority").results
    assert "Note: refitting majority, forest." in capsys.readouterr().err
    results = results.query("status == 'ok'").set_index("key")
    assert results["log_loss"].notna().all()
    old = table(FIXTURE).set_index("key").loc[results.index]
    pd.testing.assert_series_equal(results["macro_f1"], old["macro_f1"])


def test_a_method_that_has_changed_is_fitted_again_and_no_other(out, plain_executor):
    old, new = (own.query("status == 'ok'") for own in (table(FIXTURE), run_again(out).results))
    assert new["method"][~new["key"].isin(old["key"])].tolist() == ["rbcc"]
    assert all((out / f"store/tasks/{key}.parquet").exists() for key in old["key"])


def test_a_result_whose_score_and_predictions_disagree_is_fitted_again(
    out, capsys, plain_executor, monkeypatch
):
    key_rbcc_as_released(monkeypatch)
    key = table(FIXTURE).query("dataset == 'classes' and method == 'majority'")["key"].item()
    record = pq.read_table(path := out / f"store/tasks/{key}.parquet")
    place = record.column_names.index("accuracy")
    pq.write_table(record.set_column(place, "accuracy", pa.array([0.99])), path)
    results = run_again(out).results
    assert "1 of the stored pieces" in capsys.readouterr().err
    pd.testing.assert_series_equal(results["accuracy"], table(FIXTURE)["accuracy"])


def test_a_manifest_that_was_cut_short_is_restored_by_running_again(out, capsys, monkeypatch):
    key_rbcc_as_released(monkeypatch)
    (out / "manifest.json").write_text('{\n "format": "chainf')
    with pytest.raises(chainforest.InputError, match=r"damaged\. Repeat the run"):
        chainforest.export(out, out.parent / "model", dataset="classes")
    run_again(out)
    assert "0 tasks to run" in capsys.readouterr().err
    assert_holds_the_fixture(out)


def test_an_ensemble_can_join_and_changes_no_decision_of_its_members(out, plain_executor):
    run = run_again(out, methods=["forest", {"method": "ensemble", "members": ["forest"]}])
    scores = run.results.query("dataset == 'classes'").set_index("method")["accuracy"]
    assert scores["forest"] == table(FIXTURE).query("method == 'forest'")["accuracy"].max()
    assert scores["ensemble"] > 0.7
