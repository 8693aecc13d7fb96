"""Methods that fail, and what a second run does about them."""

import shutil

import pytest

from chainforest.builtin_data import digits
from tests.commands import ROOT, as_frame, chainforest, table

pytestmark = pytest.mark.ray

ERRORS = {
    "spins": "passed the time limit of 6 seconds",
    "sleeps": "passed the time limit of 6 seconds",
    "raises": "ZeroDivisionError: a bug of the user's",
    "crashes": "its worker died 3 times",
    "hoards": "ran out of memory",
    "babbles": "not among the training labels",
}


def test_failures_become_rows_and_only_they_and_new_work_run_again(tmp_path):
    as_frame(digits(), 100).to_csv(tmp_path / "data.csv", index=False)
    shutil.copy(ROOT / "tests/user_models.py", tmp_path)
    cure, run = tmp_path / "cure", tmp_path / "runs/study"

    def write(*entries):
        faulty = [f'name = "{f}", params = {{ fault = "{f}", cure = "{cure}" }}' for f in ERRORS]
        faulty.append(f'name = "searched", space.fault = ["hoards"], params.cure = "{cure}"')
        always = f'params = {{ fault = "raises", cure = "{cure}" }}, space.fault = ["raises"]'
        faulty.append(f'name = "hopeless", {always}')
        methods = [f'{{ method = "user_models:Faulty", {entry} }}' for entry in faulty]
        (tmp_path / "study.toml").write_text(f"""
            datasets = ["data.csv"]
            methods = [{", ".join([*methods, *entries])}]
            splits.holdout = 0.5
            tuning.trials = 2
            resources = {{ workers = 2, time_limit = 6, memory_gb = 0.7 }}
        """)

    write('"majority"')
    output = chainforest("run", "study.toml", cwd=tmp_path, expect=1).stdout
    first = table(run).set_index("method")
    for fault, error in {**ERRORS, "hopeless": "every trial failed"}.items():
        assert first.loc[fault, "status"] == "failed"
        assert error in first.loc[fault, "error"]
        assert f"Failed: {fault} on data: " in output
    assert first.loc[["majority", "searched"], "status"].tolist() == ["ok", "ok"]
    assert table(run, "trials").query("method == 'searched'")["status"].tolist() == ["ok", "failed"]

    assert "Failed trials: 3." in output
    assert "user_models.py" in first.loc["raises", "traceback"]

    cure.touch()
    write('"majority"', '"sklearn.naive_bayes:GaussianNB"')
    assert "9 tasks to run, 1 done before" in chainforest("run", "study.toml", cwd=tmp_path).stderr
    assert set(table(run, "trials")["status"]) == {"ok"}
    second = table(run).set_index("method")
    assert second["status"].tolist() == ["ok"] * 10
    assert second.loc["majority", "fit_seconds"] == first.loc["majority", "fit_seconds"]
