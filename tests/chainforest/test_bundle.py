import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import chdir
from importlib import import_module, metadata

import pandas as pd
import pytest
from packaging.utils import canonicalize_name

from chainforest import load_dataset, load_model
from chainforest.data.columns.embeddings import network
from chainforest.data.columns.parsing.times import month_names
from chainforest.models.bundling import contents, requirements
from chainforest.models.bundling.requirements import ALWAYS, TESTED, needs_of
from chainforest.models.saving import save_model
from tests.chainforest.test_embeddings import StandIn, embedded, exported, model_folder
from tests.commands import ROOT, in_process, working_in
from tests.model_fixtures import FIXTURES, NEW_MESSAGES, exported_model, user_table
from tests.servers import server_process

ENSEMBLE = FIXTURES / "models-3" / (NAME := "multi-class-ensemble.model")
GENERATED = FIXTURES / "models-3/multi-class-lightgbm-features.model"
TABM = FIXTURES / "models-3/multi-class-tabm.model"
SMALL = FIXTURES / "models-3/multi-class-majority.model"
ROWS = FIXTURES / "models-3/rows.csv"

ALONE = """
import sys
from importlib.machinery import PathFinder
blocked, find = set(sys.argv.pop(1).split()), PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in blocked else find(name, *rest)
import os
assert all(find(p).origin.startswith(os.getcwd()) for p in ("chainforest", "rbcc", "stacking"))
from chainforest.__main__ import main
import json
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
"""
OWN_MODULE = """
from sklearn.linear_model import LogisticRegression

class Mine(LogisticRegression):
    def predict(self, X):
        import yaml
        from my_helpers.numbers import same
        return same(super().predict(X))

def plot():
    import not_installed_anywhere
"""


def pins_of(folder):
    return dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())


def alone(folder, *commands):
    """A command and its options, for a Python that lacks all that the bundle does not pin."""
    allowed = {*pins_of(folder), "chainforest"}
    blocked = ["cluster", "reports", "tuning", "tests"] + [
        module
        for module, libraries in requirements._providers().items()
        if not allowed & set(map(canonicalize_name, libraries))
    ]
    assert {"ray", "torch", "matplotlib"} <= set(blocked)
    command = [sys.executable, "-c", ALONE, " ".join(blocked), json.dumps(commands, default=str)]
    return command, {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(ROOT / "tests/startup")}}


def run_alone(folder, *commands):
    command, options = alone(folder, *commands)
    return subprocess.check_output(command, **options, text=True)


def content_of(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    in_process("bundle", ENSEMBLE, "--out", folder := tmp_path_factory.mktemp("bundle"))
    return folder


def test_it_predicts_from_every_format_and_serves_with_only_its_requirements(bundle, tmp_path):
    """In one process, since its imports take most of the time."""
    rows = pd.read_csv(ROWS)[:4].assign(town="Besançon, près du Doubs")
    rows.to_csv(tmp_path / "rows.csv.gz", index=False, encoding="cp1252")
    rows.to_excel(tmp_path / "rows.xlsx", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.to_feather(tmp_path / "rows.feather")
    rows.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    header = "@relation r\n@attribute size real\n@attribute colour {red}\n@attribute shop string\n"
    (tmp_path / "rows.arff").write_text(f"{header}@data\n1,red,a\n")
    asked = [[NAME, file, "--keep", "shop"] for file in tmp_path.iterdir()]
    asked += [[TABM, ROWS], [GENERATED, tmp_path / "rows.arff", "--reasons", "2"]]
    predict = [["predict", *given, "--with-probabilities"] for given in asked]
    commands = [[*given, "--out", tmp_path / f"{n}.csv"] for n, given in enumerate(predict)]
    command, options = alone(bundle, *commands, ["serve", NAME, "--port", "0"])
    rows = json.loads(pd.read_csv(ROWS).to_json(orient="records"))
    expected = load_model(ENSEMBLE).predict(ROWS, with_probabilities=True).to_dict("records")
    with server_process(command, **options) as (process, client):
        answers = client.predict(rows, "with_probabilities=true")
        assert answers == [pytest.approx(row) for row in expected]
        assert client.send("GET", "/docs")[0] == 200
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 0
    with chdir(bundle):
        for number, given in enumerate(predict):
            assert (tmp_path / f"{number}.csv").read_text("utf-8") == in_process(*given).stdout


@pytest.mark.parametrize("command", ["run", "export", "explain", "bundle"])
def test_a_command_that_it_lacks_says_so(command, monkeypatch):
    monkeypatch.setattr("chainforest.__main__.is_bundle", lambda: True)
    assert f"only predict and serve. For {command}," in in_process(command, "x", expect=2).stderr


def test_it_reads_the_names_of_months_without_babel(bundle, monkeypatch):
    file = bundle / month_names.BUNDLED_WORDS.relative_to(ROOT)
    words = month_names.date_words()
    monkeypatch.setattr(month_names, "BUNDLED_WORDS", file)
    monkeypatch.setitem(sys.modules, "babel", None)
    assert month_names.date_words.__wrapped__() == words
    assert "babel" not in pins_of(bundle)


def test_its_help_lists_only_its_commands(bundle):
    listed = run_alone(bundle, ["--help"]).partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed if line[2] != " "] == ["predict", "serve"]


def test_it_holds_no_path_of_this_machine_and_nothing_of_a_run(tmp_path):
    in_process("bundle", SMALL, "--out", tmp_path)
    files = content_of(tmp_path)
    for path in (ROOT, tmp_path, sys.prefix):
        assert not [name for name, content in files.items() if f"{path}/".encode() in content]
    assert not [name for name in files if {"running", "reports", "__pycache__"} & set(name.parts)]


def test_the_container_serves_on_all_its_addresses_and_not_as_root(bundle):
    lines = (bundle / "Dockerfile").read_text().splitlines()
    assert json.loads(lines[-1].removeprefix("CMD "))[3:] == [*("serve", NAME, "--host", "0.0.0.0")]
    assert "USER 1000" in lines
    assert "RUN pip install --no-cache-dir --no-compile --requirement requirements.txt" in lines
    assert "--publish 127.0.0.1:8000:8000" in (bundle / "README.md").read_text()
    let_in = set((bundle / ".dockerignore").read_text().split())
    assert {"*", "!chainforest", "!rbcc", "!stacking", f"!{NAME}"} <= let_in


@pytest.mark.parametrize(
    ("name", "heavy"),
    [
        ("2/multi-class-forest", set()),
        ("3/multi-class-tabm", set()),
        ("2/multi-class-lightgbm", {"lightgbm"}),
        ("3/multi-class-lightgbm-features", {"lightgbm"}),
        ("2/multi-class-catboost", {"catboost"}),
        ("2/multi-label-rbcc", {"torch"}),
    ],
)
def test_only_what_the_model_needs_is_pinned(name, heavy, tmp_path):
    in_process("bundle", FIXTURES / f"models-{name}.model", "--out", tmp_path)
    pins = pins_of(tmp_path)
    assert pins.keys() & {"lightgbm", "catboost", "torch", "ray", "pgmpy", "optuna"} == heavy
    assert all(metadata.version(name).partition("+")[0] == pins[name] for name in pins)
    assert ("libgomp1" in (tmp_path / "Dockerfile").read_text()) == ("lightgbm" in heavy)


def test_without_the_extra_the_tested_versions_are_pinned(monkeypatch):
    def distribution(name, real=metadata.distribution):
        return real("absent" if name in TESTED else name)

    monkeypatch.setattr(metadata, "distribution", distribution)
    pins = needs_of([]).pins
    assert set(ALWAYS) <= pins.keys()
    tested = (ROOT / "constraints.txt").read_text().splitlines()
    assert all(f"{name}=={pins[name]}" in tested for name in TESTED)


def test_a_users_modules_are_copied_and_their_libraries_pinned(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "my_helpers").mkdir()
    (work / "my_helpers/numbers.py").write_text("def same(x):\n    return x\n")
    (work / "my_helpers/.env").write_text("secret")
    (work / "my_model.py").write_text(OWN_MODULE)
    with working_in(work):
        sys.path.insert(0, str(work))
        data = load_dataset(user_table()[["size", "colour", "kind"]], target="kind")
        model = exported_model("mine", import_module("my_model").Mine(), data, "scaled")
        save_model(model, path := work / "my own.model", {})
        assert "--trust-code" in in_process("bundle", path, "--out", "b", expect=2).stderr
        in_process("bundle", path, "--out", folder := tmp_path / "b", "--trust-code")
        expected = model.predict(ROWS, with_probabilities=True).iloc[:, 1:]
    shutil.rmtree(work)
    assert "pyyaml" in pins_of(folder)
    assert not (folder / "my_helpers/.env").exists()
    assert '"bundled.model", "--trust-code"' in (folder / "Dockerfile").read_text()
    flags = ["--trust-code", "--with-probabilities"]
    printed = run_alone(folder, ["predict", "bundled.model", ROWS, *flags])
    found = pd.read_csv(io.StringIO(printed)).iloc[:, 1:]
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_the_embedding_model_travels_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAINFOREST_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(network, "open_network", StandIn())
    model = exported(embedded(model_folder(tmp_path / "m")), tmp_path / "text.model")
    expected = model.predict_proba(NEW_MESSAGES)
    in_process("bundle", tmp_path / "text.model", "--out", folder := tmp_path / "b")
    shutil.rmtree(tmp_path / "m")
    assert {"sentence-transformers", "torch"} <= pins_of(folder).keys()
    with zipfile.ZipFile(folder / "text.model") as archive:
        assert not any(bytes(tmp_path) in archive.read(name) for name in archive.namelist())
    with working_in(folder):
        assert load_model("text.model").predict_proba(NEW_MESSAGES).equals(expected)


@pytest.mark.parametrize("change", ["predictions.csv", "Dockerfile"])
def test_only_a_bundle_as_it_was_written_is_replaced(change, tmp_path):
    in_process("bundle", TABM, "--out", tmp_path)
    in_process("bundle", SMALL, "--out", tmp_path)
    assert [path.name for path in tmp_path.glob("*.model")] == [SMALL.name]
    (tmp_path / change).write_text("mine")
    before = content_of(tmp_path)
    assert change in in_process("bundle", SMALL, "--out", tmp_path, expect=2).stderr
    assert content_of(tmp_path) == before


def test_another_folder_or_a_file_is_never_replaced(tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, file):
        assert "not a bundle" in in_process("bundle", SMALL, "--out", out, expect=2).stderr
    assert "cannot be written" in in_process("bundle", SMALL, "--out", file / "b", expect=2).stderr
    assert list(content_of(tmp_path).values()) == [b"mine"]


def test_a_failure_leaves_the_earlier_bundle_and_no_half_folder(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    in_process("bundle", SMALL, "--out", tmp_path / "old")
    before = content_of(tmp_path)
    monkeypatch.setattr(contents, "instructions", full)
    for out in ("old", "new"):
        assert "No space" in in_process("bundle", SMALL, "--out", tmp_path / out, expect=2).stderr
    assert content_of(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
