"""One study with searches and an ensemble, on Ray's two workers and on the plain executor."""

import time
import uuid
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.naive_bayes import GaussianNB

import chainforest
from tests.commands import on_the_plain_executor
from tests.drivers import assert_same_outcome
from tests.generators import classed_rows

FIT_ROWS = 160


class Logged(GaussianNB):
    """Leaves a file in `folder` as each fit starts and ends.

    While there is a file `hold`, the second trial of `slow` waits for the final fit of `quick`.
    """

    def __init__(self, folder="", name="", var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.folder, self.name = folder, name

    def fit(self, X, y):
        self.log("start")
        if self.name == "quick" and len(y) == FIT_ROWS:
            Path(self.folder, "hold").unlink(missing_ok=True)
        give_up = time.monotonic() + 120
        while self.name == "slow" and self.var_smoothing == 1 and self.is_held():
            assert time.monotonic() < give_up, "the other search's fit never started"
            time.sleep(0.05)
        time.sleep(0.2 * (self.name == "untuned"))  # still under way as the searches begin
        self.log("end")
        return super().fit(X, y)

    def is_held(self):
        return Path(self.folder, "hold").exists()

    def log(self, event):
        Path(self.folder, f"{time.monotonic_ns()}-{event}-{uuid.uuid4().hex}").touch()


@pytest.fixture(scope="module")
def runs(shared_ray, tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("log"), tmp_path_factory.mktemp("runs")
    space = {"var_smoothing": [1.0]}
    methods = [
        {"name": "slow", "method": Logged(str(folder), "slow"), "space": space},
        {"name": "quick", "method": Logged(str(folder), "quick"), "space": space},
        ("untuned", Logged(str(folder), "untuned")),
        {"method": "cascade-log", "params": {"n_estimators": 6, "folds": 2}, "space": {}},
        {"method": "forest", "params": {"n_estimators": 6}, "space": {"max_depth": [1, 2, 3]}},
        {"method": "ensemble", "members": ["slow", "untuned", "forest"]},
    ]
    data = chainforest.load_dataset(*classed_rows(200))
    options = {"methods": methods, "holdout": 0.2, "trials": 2, "metric": "macro_f1", "workers": 2}
    (folder / "hold").touch()
    on_ray = chainforest.run(data, out / "ray", **options)
    events = sorted((int(path.name.split("-")[0]), path.name) for path in folder.glob("*-*"))
    with on_the_plain_executor():
        plain = chainforest.run(data, out / "plain", **options)
    return SimpleNamespace(on_ray=on_ray, plain=plain, events=[name for _, name in events])


def test_both_executors_give_the_same_results(runs):
    assert runs.plain.results["status"].tolist() == ["ok"] * 6
    assert (len(runs.plain.trials), runs.plain.trials["node"].count()) == (6, 0)
    assert runs.on_ray.trials["node"].count() == 6
    assert_same_outcome(runs.on_ray.path, runs.plain.path)


def test_a_finished_searchs_fit_runs_while_another_searchs_trial_is_held(runs):
    held = runs.on_ray.trials.query("method == 'slow' and trial == 1")
    assert held[["params", "status"]].to_numpy().tolist() == [['{"var_smoothing": 1.0}', "ok"]]


def test_trials_and_fits_together_take_no_more_than_the_workers(runs):
    assert max(accumulate(1 if "-start-" in name else -1 for name in runs.events)) == 2
