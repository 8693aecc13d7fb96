"""Methods that fail, and what a second run does about them."""

import shutil

import pytest

from chainforest.data.catalogue.built_in import digits
from tests.commands import ROOT, as_frame, in_process, on_the_plain_executor, table, working_in

pytestmark = pytest.mark.usefixtures("new_workers")

RUN = "runs/study"
ERRORS = {
    "raises": "ZeroDivisionError: a bug of the user's",
    "crashes": "its worker died 3 times",
    "babbles": "not among the training labels",
    "hoards": "ran out of memory",
}


@pytest.fixture
def folder(tmp_path):
    as_frame(digits(), 100).to_csv(tmp_path / "data.csv", index=False)
    shutil.copy(ROOT / "tests/user_models.py", tmp_path)
    with working_in(tmp_path):
        yield tmp_path


def run_study(folder, faulty, others, resources, expect):
    """`faulty` gives each faulty method's name and settings. A file `cure` mends them all."""
    shared = f'method = "user_models:Faulty", params.cure = "{folder / "cure"}"'
    methods = [f'{{ {shared}, name = "{name}", {settings} }}' for name, settings in faulty.items()]
    (folder / "study.toml").write_text(f"""
        datasets = ["data.csv"]
        methods = [{", ".join([*methods, *map(repr, others)])}]
        splits.holdout = 0.5
        tuning.trials = 2
        resources = {{ {resources} }}
    """)
    return in_process("run", "study.toml", expect=expect)


def test_the_time_limit_ends_python_and_native_code(folder):
    faulty = {fault: f'params.fault = "{fault}"' for fault in ("spins", "sleeps")}
    output = run_study(folder, faulty, [], "time_limit = 0.5", expect=1).stdout
    results = table(RUN).set_index("method")
    for fault in faulty:
        assert results.loc[fault, "status"] == "failed"
        assert "passed the time limit of 0.5 seconds" in results.loc[fault, "error"]
        assert f"Failed: {fault} on data: " in output


def test_failures_become_rows_and_only_they_and_new_work_run_again(folder):
    faulty = {fault: f'params.fault = "{fault}"' for fault in ERRORS}
    faulty["searched"] = 'space.fault = ["hoards"]'
    faulty["hopeless"] = 'params.fault = "raises", space.fault = ["raises"]'
    resources = "workers = 1, memory_gb = 0.7"

    output = run_study(folder, faulty, ["majority"], resources, expect=1).stdout
    first = table(RUN).set_index("method")
    for fault, error in {**ERRORS, "hopeless": "every trial failed"}.items():
        assert first.loc[fault, "status"] == "failed"
        assert error in first.loc[fault, "error"]
        assert f"Failed: {fault} on data: " in output
    assert first.loc[["majority", "searched"], "status"].tolist() == ["ok", "ok"]
    assert table(RUN, "trials").query("method == 'searched'")["status"].tolist() == ["ok", "failed"]

    assert "Failed trials: 3." in output
    assert "user_models.py" in first.loc["raises", "traceback"]

    (folder / "cure").touch()
    with on_the_plain_executor():
        others = ["majority", "sklearn.naive_bayes:GaussianNB"]
        again = run_study(folder, faulty, others, resources, expect=0)
    assert "7 tasks to run, 1 done before" in again.stderr
    assert set(table(RUN, "trials")["status"]) == {"ok"}
    second = table(RUN).set_index("method")
    assert second["status"].tolist() == ["ok"] * 8
    assert second.loc["majority", "fit_seconds"] == first.loc["majority", "fit_seconds"]
