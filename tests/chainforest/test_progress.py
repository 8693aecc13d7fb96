import re

import numpy as np
import pytest

import chainforest
from chainforest.cli.printing import print_leaderboard
from chainforest.running.execute import progress
from reports.wording.phrases import seconds


def test_the_estimate_is_marked_as_a_guess_until_every_method_has_been_timed(capsys, monkeypatch):
    monkeypatch.setattr(progress, "ESTIMATE_SECONDS", 0)
    quick, slow = ("data", "quick"), ("data", "slow")
    count = progress.Count([("first",), ("second",)])
    count.expect({"a": ("first",), "c": ("second",)})
    with progress.Progress({"a": quick, "b": slow, "c": slow}, quiet=False, count=count) as shown:
        shown.advance("a", "first", seconds=1)
        shown.advance("b", "second", seconds=60)
    assert capsys.readouterr().err.splitlines() == [
        "[1/2, probably over 0:00:02 left] first",
        "[1/2, about 0:01:00 left] second",
    ]


def test_the_end_of_a_stage_does_not_say_that_no_time_is_left(capsys):
    count = progress.Count([("folds",), ("refit",)])
    count.expect({"a": ("folds",)})
    with progress.Progress({"a": ("data", "folds")}, quiet=False, count=count) as shown:
        shown.advance("a", "folds fitted", seconds=60)
    assert capsys.readouterr().err == "[1/2] folds fitted\n"


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    return X, (3 * X[:, 0] + rng.normal(size=120) > 0.8).astype(int)


def counts(said, announcement):
    """The counts of the progress lines, which must all be out of the announced total."""
    total = int(re.search(announcement, said)[1])
    shown = re.findall(r"^\[(\d+)/(\d+)[],]", said, re.MULTILINE)
    assert {int(out_of) for _, out_of in shown} == {total}
    return [int(done) for done, _ in shown], total


ENSEMBLE = ["linear", "discriminant", {"method": "ensemble", "members": ["linear", "discriminant"]}]


@pytest.mark.parametrize(
    "asked", [{}, {"trials": 2}, {"budget": 600}, {"budget": 600, "trials": 2}]
)
def test_a_run_counts_the_tasks_that_it_announced(plain_executor, rows, tmp_path, capsys, asked):
    given = {"out": tmp_path, "holdout": 0.3, **asked}
    chainforest.run(data := chainforest.load_dataset(*rows), methods=["majority"], **given)
    capsys.readouterr()
    chainforest.run(data, methods=["majority", *ENSEMBLE], **given)
    said = capsys.readouterr().err
    assert "3 tasks to run, 1 done before" in said
    assert ("Next, the same tasks with 2 trials." in said) == (len(asked) == 2)
    done, total = counts(said, r"(\d+) tasks to run")
    assert done == sorted(done)
    assert sorted(set(done) - {0}) == [1, 2, total]


@pytest.mark.parametrize("methods", [["linear"], ["linear", "discriminant"]])
@pytest.mark.parametrize("asked", [{}, {"budget": 600}, {"budget": 600, "trials": 2}])
def test_fit_counts_the_steps_that_it_announced(plain_executor, rows, capsys, methods, asked):
    chainforest.fit(*rows, methods=methods, **asked)
    done, total = counts(capsys.readouterr().err, r"That takes (\d+) steps")
    assert done == sorted(done)
    assert done[-1] == total == (5 if methods[1:] else 2)


def test_work_before_the_plan_shows_no_count(capsys):
    with progress.Progress({"probe": ("data", "probe")}, quiet=False) as shown:
        shown.advance("probe", "probed", seconds=1)
    assert capsys.readouterr().err == "[about 0:00:00 left] probed\n"


def test_times_that_stand_side_by_side_count_all_the_work(plain_executor, rows, tmp_path, capsys):
    asked = {"holdout": 0.3, "metric": "f1", "trials": 2, "quiet": True}
    run = chainforest.run(chainforest.load_dataset(*rows), methods=ENSEMBLE, out=tmp_path, **asked)
    times = run.results.set_index("method")
    tuning = run.trials.groupby("method")["seconds"].sum()
    more = times["total_seconds"] - times["fit_seconds"]
    assert more["ensemble"] == pytest.approx(tuning.sum())  # its folds are in `fit_seconds`
    assert (more[tuning.index] > tuning).all()  # the decision rule's folds
    assert times["total_seconds"].idxmax() == "ensemble"
    print_leaderboard(run.leaderboard.assign(total_seconds=77.0))
    assert re.search(r"total fit s.*77\.0", capsys.readouterr().out, re.DOTALL)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Total fit (s)" in page
    assert f"<td>{seconds(times['total_seconds']['ensemble'])}<td>" in page
    assert "<span>binary · " in page
