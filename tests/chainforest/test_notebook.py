"""chainforest from Python, as a notebook uses it."""

import json
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import chainforest
from chainforest import InputError
from tests.commands import environment

PROGRAM = """
import json, os, sys
from functools import partial
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
import chainforest

sys.path.append(sys.argv[1])
from compiled_library import Fast

class InCell(DummyClassifier):
    pass

X, y = load_wine(return_X_y=True, as_frame=True)
run = partial(chainforest.run, chainforest.load_dataset(X, y), holdout=0.3, workers=1)
wide, narrow = (
    {"method": "sklearn.svm:SVC", "params": {"kernel": partial(rbf_kernel, gamma=gamma)}}
    for gamma in (1e-4, 1e3)
)
objects = [make_pipeline(StandardScaler(), SVC()), InCell(), Fast()]
runs = [run(methods=wide), run(methods=[narrow, *objects])]
chainforest.export(runs[1], "x.model")
model = chainforest.load_model("x.model")
print(json.dumps({
    "scores": [dict(zip(r.results["method"], r.results["accuracy"])) for r in runs],
    "model": [model.method, (model.predict(X).iloc[:, 0] == y).mean()],
    "token left": "RAY_AUTH_TOKEN" in os.environ,
}))
"""


@pytest.mark.ray
def test_a_program_makes_two_runs_and_exports_a_pipeline(tmp_path, compiled_library):
    command = [sys.executable, "-c", PROGRAM, compiled_library]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    first, second = found["scores"]
    assert first["sklearn.svm:SVC"] > 0.6 > 0.45 > second["sklearn.svm:SVC"]
    assert second["StandardScaler+SVC"] > 0.9
    assert second["InCell"] == second["Fast"] == pytest.approx(0.4, abs=0.02)
    assert found["model"] == ["StandardScaler+SVC", pytest.approx(1, abs=0.02)]
    assert not found["token left"]


@pytest.fixture
def compiled_library(tmp_path):
    """A package outside site-packages that holds a real extension module."""
    extension = pytest.importorskip("sklearn.utils.murmurhash").__file__
    package = tmp_path / "libraries" / "compiled_library"
    package.mkdir(parents=True)
    (package / extension.rpartition("/")[2]).symlink_to(extension)
    (package / "__init__.py").write_text(
        "import threading\n"
        "from sklearn.dummy import DummyClassifier\n"
        "from . import murmurhash\n"
        "LOCK = threading.Lock()\n"
        "class Fast(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        with LOCK:\n"
        "            self.hash_ = murmurhash.murmurhash3_32(1)\n"
        "        return super().fit(X, y)\n"
    )
    return str(package.parent)


X, Y = load_wine(return_X_y=True, as_frame=True)
SCALE = {"by": 1.0}


def scaled_kernel(a, b):
    return SCALE["by"] * rbf_kernel(a, b, gamma=1e-4)


@pytest.fixture(scope="module")
def finished(shared_ray, tmp_path_factory):
    steps = {"standardscaler": [MinMaxScaler(), "passthrough"]}
    methods = [
        "majority",
        {"method": "sklearn.svm:SVC", "name": "plain", "params": {"C": 3}},
        {"method": SVC(kernel=partial(rbf_kernel, gamma=1e-4)), "name": "partial"},
        {"method": SVC(kernel=scaled_kernel), "name": "global"},
        {"method": SVC(kernel=lambda a, b: rbf_kernel(a, b)), "name": "lambda"},
        {"method": "sklearn.svm:SVC", "name": "weights", "params": {"class_weight": {0: 2.0}}},
        {"method": make_pipeline(StandardScaler(with_std=False), SVC()), "space": steps},
    ]
    out = tmp_path_factory.mktemp("run")
    data = chainforest.load_dataset(X, Y)
    return chainforest.run(data, out, methods=methods, holdout=0.3, quiet=True)


def test_a_live_run_exports_objects_without_trust_code(finished, tmp_path):
    assert set(finished.results["status"]) == {"ok"}
    exported = chainforest.export(finished, tmp_path / "m", method="partial")
    loaded = chainforest.load_model(tmp_path / "m", trust_code=True)
    assert loaded.estimator.kernel.keywords == {"gamma": 1e-4}
    assert loaded.predict(X).equals(exported.predict(X))
    weighted = chainforest.export(finished, tmp_path / "m", method="weights")
    assert weighted.estimator.class_weight_.tolist() == [2, 1, 1]
    assert chainforest.export(finished, tmp_path / "m", method="plain").estimator.C == 3


@pytest.mark.parametrize("method", ["partial", "weights", "StandardScaler+SVC"])
def test_the_folder_alone_says_to_use_the_live_run(finished, tmp_path, method):
    for run in (finished.path, pickle.loads(pickle.dumps(finished))):
        with pytest.raises(InputError, match=r"given as Python objects.*live Run"):
            chainforest.export(run, tmp_path / "m", method=method, trust_code=True)


def test_the_folder_still_exports_plain_methods(finished, tmp_path):
    assert chainforest.export(finished.path, tmp_path / "m", method="majority").method == "majority"
    with pytest.raises(InputError, match="--trust-code"):
        chainforest.export(finished.path, tmp_path / "m", method="plain")
    model = chainforest.export(finished.path, tmp_path / "m", method="plain", trust_code=True)
    assert model.estimator.C == 3


def test_a_model_that_could_not_be_loaded_is_not_written(finished, tmp_path):
    with pytest.raises(InputError, match="<lambda> cannot be imported"):
        chainforest.export(finished, tmp_path / "m", method="lambda")
    assert not (tmp_path / "m").exists()


def test_code_that_changed_since_the_run_is_not_exported(finished, tmp_path, monkeypatch):
    monkeypatch.setitem(SCALE, "by", 2.0)
    with pytest.raises(InputError, match="global has changed since the run"):
        chainforest.export(finished, tmp_path / "m", method="global")


def test_a_run_exports_its_own_model_after_another_took_its_folder(
    plain_executor, tmp_path, capsys
):
    frame = X.assign(a=X["alcohol"] > 13, b=X["hue"] > 1, c=X["ash"] > 2.3)
    frame.to_csv(tmp_path / "wine.csv", index=False)
    options = {"out": tmp_path / "run", "holdout": 0.3, "methods": pd.Series(["majority"])}
    first, _ = (
        chainforest.run(tmp_path / "wine.csv", labels=labels, drop=np.array(["hue"]), **options)
        for labels in (frame.columns[-3:], frame.columns[-2:])
    )
    assert chainforest.export(first, tmp_path / "m").labels == ("a", "b", "c")
    assert "holds a run on other data" in capsys.readouterr().err
