"""A run says what it displaces in its folder."""

import re
from pathlib import Path

import chainforest


def test_a_run_warns_of_dropped_methods_and_of_another_files_run(
    plain_executor, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for year in (2023, 2024):
        Path(f"sales.{year}.csv").write_text("x,kind\n" + f"1.5,a\n{year},b\n" * 10)

    def said(year, methods):
        chainforest.run(f"sales.{year}.csv", "runs/sales", methods=methods, holdout=0.3, workers=1)
        return capsys.readouterr().err

    assert "runs/sales" not in said(2023, "majority,sklearn.svm:SVC")
    warning = said(2023, "majority")
    assert "leaves sklearn.svm:SVC out of the tables" in warning
    restored = said(2023, re.search(r"--methods (\S+)\.\n", warning)[1])
    assert "0 tasks to run, 2 done before" in restored
    assert "runs/sales" not in restored
    assert "runs/sales holds a run on other data (sales.2023.csv)" in said(2024, "majority")
