"""`run`, `inspect` and `load_dataset` take a name to mean the same thing."""

import json
from pathlib import Path

import pytest

from chainforest import InputError, load_dataset
from chainforest.cli.inspection import inspect
from chainforest.sources import load_sources, resolve_experiment

ROWS = "x,kind\n" + "1.5,a\n2.5,b\n" * 5


@pytest.fixture(params=["run", "inspect", "load_dataset"])
def rows_of(request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def count(name, data_dir=None):
        if request.param == "inspect":
            inspect(name, data_dir=data_dir, as_json=True)
            return json.loads(capsys.readouterr().out)["rows"]
        if request.param == "run":
            return len(load_sources(resolve_experiment(name, {}), name, data_dir)[0].data.y)
        return len(load_dataset(name, data_dir=data_dir).y)

    return count


@pytest.mark.parametrize("name", ["digits", "demo", "sonar"])
def test_a_file_wins_over_a_known_name(rows_of, name):
    Path(name).write_text(ROWS)
    assert rows_of(name) == 10


def test_neither_a_folder_nor_letter_case_hides_a_known_name(rows_of):
    Path("digits").mkdir()
    assert rows_of("digits") == rows_of("Digits") == 1797


def test_a_catalogue_name_may_have_capitals(rows_of, shared_data):
    assert rows_of("Sonar", shared_data) == 208


@pytest.mark.parametrize(("name", "meant"), [("digit", "digits"), ("demos", "demo")])
def test_an_unknown_name_gets_one_message(rows_of, name, meant):
    with pytest.raises(InputError, match=f"no file, recipe or data set. Did you mean '{meant}'"):
        rows_of(name)


def test_a_recipe_is_no_data_set():
    with pytest.raises(InputError, match="demo is an experiment"):
        load_dataset("demo")


def test_a_file_beside_an_experiment_wins_and_takes_no_credit(tmp_path):
    (tmp_path / "sonar").write_text(ROWS)
    (study := tmp_path / "study.toml").write_text('datasets = ["sonar"]')
    (source,) = load_sources(resolve_experiment(study, {}), study, tmp_path)
    assert (len(source.data.y), source.credit) == (10, None)
