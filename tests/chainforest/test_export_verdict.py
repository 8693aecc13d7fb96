"""`export` repeats the verdict: from a folder and a live run, as a command and from Python."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest.models.exporting import VerdictWarning
from tests.commands import ROOT, in_process

FLOWERS = ROOT / "examples/flowers.csv"
OPTIONS = {"methods": "discriminant,majority", "folds": 3, "quiet": True}


@pytest.fixture(scope="module")
def sound(tmp_path_factory, plain_executor):
    return chainforest.run(FLOWERS, tmp_path_factory.mktemp("sound"), target="species", **OPTIONS)


def unfinished(run, place, method, splits):
    """A copy of the run, as it stood before that method's fits on so many splits."""
    shutil.copytree(run.path, place)
    for key in run.results["key"][run.results["method"] == method][:splits]:
        (place / f"store/tasks/{key}.parquet").unlink()
    manifest = json.loads((place / "manifest.json").read_text())
    (place / "manifest.json").write_text(json.dumps({**manifest, "gathered": False}))
    return place


@pytest.mark.filterwarnings("error::chainforest.models.exporting.VerdictWarning")
def test_a_sound_verdict_is_repeated_without_a_warning(sound, tmp_path, capsys):
    printed = in_process("export", sound.path, "--out", tmp_path / "model")
    assert printed.stdout.startswith("discriminant is best (accuracy")
    assert printed.stdout.splitlines()[-1].startswith("Saved discriminant")
    for run in (sound, sound.path):
        chainforest.export(run, tmp_path / "model")
        assert capsys.readouterr().err.splitlines() == printed.stdout.splitlines()[:-1]


def test_a_copy_of_the_target_is_named_wherever_the_verdict_is_given(tmp_path, plain_executor):
    source, out = ROOT / "tests/fixtures/inputs/target-copy.csv", tmp_path / "run"
    doubt = "gives the target away, so the scores will be too good."
    live = chainforest.run(source, out, **OPTIONS)
    printed = in_process("run", source, "--out", out, "--methods", OPTIONS["methods"], "--folds", 3)
    assert doubt in printed.stdout.splitlines()[1]
    assert f"chainforest export {out} --method" in printed.stdout
    for name in ("verdict.txt", "report.html", "tables/protocol.tex", "tables/summary.tex"):
        text = " ".join((out / name).read_text(encoding="utf-8").split())
        assert (doubt in text, tmp_path.name in text) == (True, False)
    assert doubt in in_process("export", out, "--out", tmp_path / "model").stdout
    with pytest.warns(VerdictWarning, match=doubt):
        chainforest.export(out, tmp_path / "model")
    shutil.rmtree(out)
    with pytest.warns(VerdictWarning, match=doubt) as caught:
        chainforest.export(live, tmp_path / "model")
    assert caught.pop(VerdictWarning).filename == __file__


def test_a_run_that_learned_nothing_says_so(tmp_path, plain_executor):
    flowers = pd.read_csv(FLOWERS)
    flowers["species"] = np.random.default_rng(0).permutation(flowers["species"])
    data = chainforest.load_dataset(flowers, target="species")
    live = chainforest.run(data, tmp_path / "run", **OPTIONS)
    printed = in_process("export", live.path, "--out", tmp_path / "model").stdout
    assert printed.startswith("Nothing was learned")
    for run in (live, live.path):
        with pytest.warns(VerdictWarning, match="^Nothing was learned"):
            chainforest.export(run, tmp_path / "model", method="discriminant")


def test_an_unfinished_run_says_so_and_gives_the_method_that_its_verdict_names(sound, tmp_path):
    place = unfinished(sound, tmp_path / "run", "discriminant", 1)
    doubt = "Doubt: The run is unfinished, with 1 of 6 fits to go"
    assert doubt in in_process("export", place, "--out", tmp_path / "model").stdout
    with pytest.warns(VerdictWarning, match=doubt):
        assert chainforest.export(place, tmp_path / "model").method == "discriminant"
