"""An export's refit learns of groups, copies and time order, as the run's fits did."""

import json

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest.models.archive import VersionWarning
from chainforest.standard.linear import LinearClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def contexts(monkeypatch):
    """That of each fit of `linear` from here on."""
    found, fit = [], LinearClassifier.fit

    def recording(self, X, y, context=None):
        found.append(context)
        return fit(self, X, y, context=context)

    monkeypatch.setattr(LinearClassifier, "fit", recording)
    return found


def test_each_data_set_of_an_experiment_has_its_splits(contexts, plain_executor, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    for name in ("timed", "shuffled"):
        rows.assign(y=rows["a"] > 0).to_csv(tmp_path / f"{name}.csv", index=False)
    (file := tmp_path / "study.toml").write_text("""
        methods = ["linear"]
        splits = {holdout = 0.3}
        datasets = [
            {source = "timed.csv", target = "y", splits = {holdout = 0.3, ordered = true}},
            {source = "shuffled.csv", target = "y"},
        ]
    """)
    run = chainforest.run(file, tmp_path / "run")
    for source in (run, run.path):
        for name in ("timed", "shuffled"):
            chainforest.export(source, tmp_path / "model", dataset=name)
        assert contexts[-2].times is not None
        assert contexts[-1] is None


@pytest.mark.parametrize(
    ("options", "n_units", "is_ordered"),
    [
        ({"groups": "patient"}, 10, False),
        ({"drop": "patient"}, 30, False),
        ({"drop": "patient", "split_copies": True}, None, False),
        ({"drop": "patient", "split_copies": True, "ordered": True}, None, True),
    ],
)
def test_the_refit_gets_the_context(
    options, n_units, is_ordered, contexts, plain_executor, tmp_path
):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=list("abcd"))
    rows = rows.assign(y=rows["a"] > 0, patient=np.arange(30) // 3)
    rows.loc[rows.index.repeat(2)].to_csv(file := tmp_path / "rows.csv", index=False)
    run = chainforest.run(
        file, tmp_path / "run", target="y", methods="linear", holdout=0.3, **options
    )
    for source in (run, run.path):
        chainforest.export(source, tmp_path / "model")
        units, times = (getattr(contexts[-1], name, None) for name in ("units", "times"))
        assert (None if units is None else len(set(units))) == n_units
        assert (times is not None) == is_ordered
        assert all(len(values) == 60 for values in (units, times) if values is not None)


def test_the_users_folds_are_units_in_the_run_and_the_refit(contexts, plain_executor, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    for count in (3, 4):  # in one folder, since the folds are outside the fingerprint
        sites = np.arange(60) % count
        data = chainforest.load_dataset(rows.assign(site=sites), rows["a"] > 0, fold_column="site")
        run = chainforest.run(data, tmp_path / "run", methods="linear")
        assert len(set(contexts[-1].units)) == count - 1
        chainforest.export(run.path, tmp_path / "model")
        assert contexts[-1].units.tolist() == sites.tolist()


@pytest.mark.parametrize("role", ["groups", "drop"])
def test_a_run_whose_fits_had_no_context_is_said_to_differ(role, plain_executor, tmp_path, recwarn):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    rows = rows.assign(y=rows["a"] > 0, patient=np.arange(40) // 4)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    options = {"target": "y", "methods": "linear,majority", "holdout": 0.3, role: "patient"}
    chainforest.run(file, out := tmp_path / "run", **options)

    def warns(method):
        recwarn.clear()
        chainforest.export(out, tmp_path / "model", method=method)
        return any(warning.category is VersionWarning for warning in recwarn)

    assert not warns("linear")
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["splits"]  # as in formats 1 and 2
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert warns("linear") == (role == "groups")
    assert not warns("majority")
