"""Copies and IDs flatter no verdict, and what may flatter one is among its doubts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import chainforest
from chainforest import load_dataset
from chainforest.data import make_splits
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.storage.folders import default_folder
from chainforest.running.storage.tables import description, doubts, planned_tables
from chainforest.sources import load_sources, resolve_experiment
from reports.analysis.study import studies
from reports.analysis.verdict import verdict
from reports.store.folder import RunFolder
from tests.reports.runs import Run

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
RUNS = 60


def noise_with(flaw, rng):
    rows = pd.DataFrame(rng.normal(size=(80, 4))).assign(y=np.sort(rng.integers(2, size=80)))
    rows = pd.concat([rows] * 3) if flaw == "copies" else rows.assign(n=np.arange(80))
    return load_dataset(rows.iloc[rng.permutation(len(rows))], target="y")


@pytest.mark.parametrize("flaw", ["copies", "numbering"])
def test_random_labels_are_seldom_called_learned(flaw, tmp_path):
    """A full tree remembers every row, and cuts a numbering where the class changes."""
    run = Run(tmp_path)
    for seed in range(RUNS):
        data = noise_with(flaw, np.random.default_rng(seed))
        units = np.unique(data.X, axis=0, return_inverse=True)[1]
        run.dataset(name := str(seed), "ab", rows=len(data.y), groups=units)
        run.data[name] = (["a", "b"], data.y)
        for split in make_splits(data, folds=3):
            tree = DecisionTreeClassifier(random_state=0)
            said = tree.fit(data.X[split.train], data.y[split.train]).predict(data.X[split.test])
            run.fit(name, "tree", lambda _, said=said: said, split.name, 0, split.test)
    folder = run.written()
    found = [verdict(study, {}) for study in studies(folder.tables(), folder.rankings)]
    assert len(found) == RUNS
    assert np.mean([not one.nothing_learned for one in found]) <= 0.05


def test_the_verdicts_on_repeated_rows_and_on_a_numbering(plain_executor, tmp_path):
    def ran(name):
        methods = "forest,linear,majority"
        run = chainforest.run(INPUTS / f"{name}.csv", tmp_path / name, methods=methods, quiet=True)
        return run, (tmp_path / name / "verdict.txt").read_text()

    for name in ("repeated-noise", "id-in-class-order"):
        assert "Nothing was learned" in ran(name)[1]
    board = ran("repeated-signal")[0].leaderboard.set_index("method")
    assert board["roc_auc"].idxmax() == "linear"
    assert board.loc["forest", "score"] < 0.8


def planned(source, **options):
    experiment = resolve_experiment(source, {"methods": "majority", **options})
    sources = load_sources(experiment, source, None)
    return experiment, sources, plan_tasks(experiment, sources)


def doubts_of(source, **options):
    _, (loaded,), plan = planned(source, **options)
    return " ".join(doubts(loaded.data, plan))


def test_doubts_are_those_of_the_splits_that_are_run():
    file = INPUTS / "repeated-noise.csv"
    assert doubts_of(file) == ""
    assert "test rows repeat a training row" in doubts_of(file, split_copies=True)
    assert doubts_of(file, test=file).startswith("300 test rows repeat a training row")
    pooled = doubts_of(file, test=file, folds=3)
    assert "pooled and split anew" in pooled
    assert "repeat" not in pooled
    assert "gives the target away" in doubts_of(INPUTS / "target-copy.csv")


def test_time_makes_a_run_ordered():
    options = {"target": "y", "time": "signup", "metric": "macro_f1"}
    _, (source,), plan = planned(INPUTS / "newest-first.csv", **options)
    times = source.data.times
    for rows in (rows for task in plan for rows in (task.rows, *task.folds)):
        assert times[rows.train].max() < times[rows.held].min()


@pytest.mark.parametrize("recipe", ["rbcc-paper", "stacking-paper"])
def test_the_paper_recipes_keep_the_papers_splits(recipe):
    experiment = resolve_experiment(recipe, {})
    assert all((entry.splits or experiment.splits).split_copies for entry in experiment.datasets)


def test_each_source_has_a_default_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.read_csv(INPUTS / "target-copy.csv")

    def folder_of(source):
        if isinstance(source, str):
            Path(source).parent.mkdir(exist_ok=True)
            rows.to_csv(source, index=False)
        experiment, sources, plan = planned(source)
        folder = RunFolder(place := default_folder(experiment, source, print))
        with folder.claimed():
            folder.begin(
                description(experiment, sources), planned_tables(experiment, sources, plan, ())
            )
        return place.removeprefix("runs/")

    sources = {"sales.2023.csv": "sales-2023", "sales.2024.csv": "sales-2024"}
    sources |= {"sales.csv": "sales", "north/sales.csv": "sales-2", "sales.csv.gz": "sales-3"}
    sources |= {"./north/sales.csv": "sales-2", load_dataset(rows): "data"}
    sources |= {load_dataset(rows[:30]): "data-2", load_dataset(rows): "data"}
    assert [folder_of(source) for source in sources] == list(sources.values())
