"""A stored run of format 2 or 3 opens whole, and a run into it fits nothing."""

import json
import shutil

import pandas as pd
import pytest

import chainforest
from reports.report import write_report
from reports.store.folder import RunFolder
from tests.commands import ROOT, table, without_charts
from tests.estimators import key_rbcc_as_released


@pytest.mark.parametrize("version", [2, 3])
def test_it_is_reported_exported_and_scored_again_from_its_fits(
    version, tmp_path, capsys, monkeypatch
):
    if version == 2:
        key_rbcc_as_released(monkeypatch)
    fixture = ROOT / f"tests/fixtures/run-{version}"
    work = shutil.copytree(fixture, tmp_path / "work")
    out, stored = work / "run", table(fixture / "run")
    write_report(RunFolder(out))
    assert "macro F1" in (out / "report.html").read_text()
    model = chainforest.export(out, tmp_path / "model", dataset="classes", method="forest")
    rule = stored.query("dataset == 'classes' and method == 'forest'")["decision"].item()
    assert model.decision.to_json() == json.loads(rule)

    for key in stored.query("method == 'majority'")["key"]:
        (out / f"store/tasks/{key}.parquet").unlink()
    with without_charts():
        results = chainforest.run(work / "study.toml", out).results
    assert "0 tasks to run" in capsys.readouterr().err
    pd.testing.assert_frame_equal(
        results[stored.columns].drop(columns="decision"), stored.drop(columns="decision")
    )
    for name in ("trials", "predictions", "dag_edges"):
        old = table(fixture / "run", name)
        pd.testing.assert_frame_equal(table(out, name)[old.columns], old)


def test_one_with_weights_folds_and_a_users_metric_is_reported_and_exported(tmp_path):
    out = shutil.copytree(ROOT / "tests/fixtures/models-3/measures/run", tmp_path / "run")
    with without_charts():
        write_report(RunFolder(out))
    verdict = (out / "verdict.txt").read_text()
    assert "linear is best (cohen_kappa_score" in verdict
    assert "can be told apart" in verdict
    assert "For an accuracy of 70%" in verdict
    assert "A-0" in (out / "tables/mistakes.csv").read_text()
    model = chainforest.export(out, tmp_path / "model")
    assert model.predict([{"size": 2, "colour": "red"}])["needs_review"].tolist() == [False]
