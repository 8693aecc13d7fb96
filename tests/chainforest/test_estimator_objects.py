"""Names, seeds, spaces and keys of methods that come from Python."""

import json
import subprocess
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from chainforest import InputError, load_dataset
from chainforest.experiment import MethodEntry
from chainforest.running.estimators.contenders import make_contender
from chainforest.running.estimators.identity import content_key, to_json
from chainforest.sources import resolve_experiment
from tests.commands import environment


def contenders(methods):
    entries = resolve_experiment("digits", {"methods": methods}).methods
    return [make_contender(entry, "multi-class", ("a", "b")) for entry in entries]


def key(method):
    (contender,) = contenders([method])
    return content_key(contender.identity(), contender.space.entries)


@pytest.mark.parametrize(
    ("methods", "names"),
    [
        (SVC(), ["SVC"]),
        (SVC, ["SVC"]),
        (RandomForestClassifier(2).fit([[0], [1]], [0, 1]), ["RandomForestClassifier"]),
        (make_pipeline(StandardScaler(), SVC()), ["StandardScaler+SVC"]),
        ({"method": SVC(), "name": "mine"}, ["mine"]),
        ((OneVsRestClassifier(SVC()), "majority"), ["OneVsRestClassifier(SVC)", "majority"]),
        ([SVC(C=c) for c in np.array([1, 10])], ["SVC(C=1)", "SVC(C=10)"]),
        ([SVC(kernel=np.dot), SVC(kernel=np.inner)], ["SVC", "SVC-2"]),
        ([SVC(), {"method": "majority", "name": "SVC"}], ["SVC-2", "SVC"]),
        (np.array(["forest", "majority"]), ["forest", "majority"]),
        (pd.Index(["forest", "majority"]), ["forest", "majority"]),
        ({"forest": 1, "majority": 2}.keys(), ["forest", "majority"]),
        ({"wide": SVC(gamma=0.1), "trees": "forest"}, ["wide", "trees"]),
        ([("wide", SVC(gamma=0.1)), ("trees", "forest")], ["wide", "trees"]),
    ],
)
def test_methods_get_distinct_and_telling_names(methods, names):
    assert [contender.name for contender in contenders(methods)] == names


@pytest.mark.parametrize("method", [StandardScaler(), len, 3, None])
def test_what_is_no_estimator_is_refused(method):
    with pytest.raises(InputError, match="an estimator with fit, predict"):
        contenders([method])


def test_an_object_is_copied_unfitted_and_keeps_its_own_seed():
    fitted = RandomForestClassifier(2).fit([[0], [1]], [0, 1])
    own, nested = SVC(random_state=5), make_pipeline(StandardScaler(), SVC(random_state=5))
    built = [contender.build(9, {}) for contender in contenders([fitted, own, nested])]
    assert [built[0].random_state, built[1].random_state, built[2][-1].random_state] == [9, 5, 5]
    assert not hasattr(built[0], "estimators_")
    assert (fitted.random_state, len(fitted.estimators_)) == (None, 2)


class Boosted(ClassifierMixin, BaseEstimator):
    def __init__(self, depth=1, **kwargs):
        self.depth, self.kwargs = depth, kwargs

    def get_params(self, deep=True):
        return {"depth": self.depth, **self.kwargs}

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


class Forgetful(Boosted):
    get_params = BaseEstimator.get_params


def test_a_space_may_name_what_goes_through_kwargs():
    space = {"scale_pos_weight": {"low": 1.0, "high": 9.0}, "depth": [1, 2]}
    (alone,) = contenders({"method": f"{__name__}:Boosted", "space": space})
    assert alone.defaults() == {"depth": 1}
    built = alone.build(0, {"scale_pos_weight": 3.0, "depth": 2})
    assert built.get_params() == {"depth": 2, "scale_pos_weight": 3.0}
    (piped,) = contenders({"method": make_pipeline(Boosted()), "space": {"boosted__w": [1, 2]}})
    assert piped.build(0, {"boosted__w": 2})[-1].kwargs == {"w": 2}
    for part, value in [("space", [1, 2]), ("params", 1)]:
        with pytest.raises(InputError, match="'w' would be lost"):
            contenders({"method": Forgetful, part: {"w": value}})


def test_a_stored_trial_gets_its_objects_back():
    space = {"standardscaler": [MinMaxScaler(), None], "svc__class_weight": [None, {0: 2, 10: 1}]}
    (contender,) = contenders({"method": make_pipeline(StandardScaler(), SVC()), "space": space})
    chosen = {"standardscaler": MinMaxScaler(), "svc__class_weight": {0: 2, 10: 1}}
    built = contender.build(0, json.loads(to_json(chosen)))
    assert (type(built[0]), built[1].class_weight) == (MinMaxScaler, {0: 2, 10: 1})
    assert type(contender.build(0, json.loads(to_json(contender.defaults())))[0]) is StandardScaler


START = """
import dataclasses, functools, numpy as np, pandas as pd
from functools import partial
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
def named(kernel): return {"method": "sklearn.svm:SVC", "params": {"kernel": kernel}}
class Kernel:
    __slots__ = ("held",)
    def __init__(self, held): self.held = held
    def __repr__(self): return "Kernel"
    def __call__(self, a, b): return a @ b.T
    def other(self, a, b): return a @ b.T
"""
# In each cell, VALUE is 1 or 2.
CELLS = {
    "partial": "method = named(partial(rbf_kernel, gamma=VALUE))",
    "lambda": "method = SVC(kernel=lambda a, b: VALUE)",
    "closure": "method = named((lambda g: lambda a, b: g)(VALUE))",
    "keyword default": "def k(a, b, *, g=VALUE): return g\nmethod = named(k)",
    "global": "G = VALUE\ndef f(): return [G for _ in 'a']\nmethod = named(lambda a, b: f())",
    "cached": "@functools.cache\ndef f(): return VALUE\nmethod = named(lambda a, b: f())",
    "recursive": "def k(a, b): return k(a, VALUE)\nmethod = named(k)",
    "callable": "method = named(Kernel({'a', 'b', 'c', VALUE}))",
    "bound method": "method = named(Kernel(VALUE).other)",
    "dataclass": "@dataclasses.dataclass\nclass D:\n g: int\nmethod = named(Kernel(D(VALUE)))",
    "large array": "a = np.zeros(9999); a[5000] = VALUE\nmethod = named(partial(rbf_kernel, a))",
    "large frame": "a = pd.DataFrame({'x': range(999), 't': 'a'}); a.loc[500, 'x'] = VALUE\n"
    "method = named(Kernel(a))",
    "class attribute": "class M(SVC):\n g = VALUE\nmethod = '__main__:M'",
    "class as object": "class M(SVC):\n g = VALUE\nmethod = M",
    "inherited": "class B(SVC):\n g = property(lambda s: VALUE)\nclass M(B): pass\nmethod = M()",
    "step": "class S(StandardScaler):\n def transform(self, X): return super().transform(X) * VALUE"
    "\nmethod = make_pipeline(S(), SVC())",
    "frozen": "method = make_pipeline(FrozenEstimator(StandardScaler().fit([[VALUE]])), SVC())",
    "fitted global": "s = StandardScaler().fit([[VALUE]])\nmethod = named(lambda a, b: s.mean_)",
    "output": "method = make_pipeline(StandardScaler(), SVC())\n"
    "method.set_output(transform=[0, 'default', 'pandas'][VALUE])",
    "space": "method = {'method': SVC(), 'space': {'kernel': [Kernel(VALUE)]}}",
}


def key_of_cell(cell, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
        exec(START + cell.replace("VALUE", str(value)), vars(notebook))
        first = key(notebook.method)
        return first, key(notebook.method)


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_a_key_follows_the_content_of_a_cell(cell):
    one, again, two = (set(key_of_cell(cell, value)) for value in (1, 1, 2))
    assert len(one) == 1
    assert one == again != two


def test_keys_are_the_same_in_another_process():
    program = f"from {__name__} import *\nprint(*(key_of_cell(c, 1)[0] for c in CELLS.values()))"
    command, env = [sys.executable, "-c", program], environment(PYTHONHASHSEED=7)
    printed = subprocess.run(command, env=env, text=True, capture_output=True, check=True).stdout
    assert dict(zip(CELLS, printed.split(), strict=True)) == {
        name: key_of_cell(cell, 1)[0] for name, cell in CELLS.items()
    }


def test_what_shows_no_content_is_never_reused():
    cell = "class O(Kernel):\n def __reduce__(self): return 'one'\none = O(1)\nmethod = named(one)"
    first, second = key_of_cell(cell, 1)
    assert first != second


def test_a_module_that_is_not_as_its_file_has_a_key_of_its_own(tmp_path, monkeypatch):
    source = "from sklearn.svm import SVC\nclass M(SVC):\n g = 1\n def f(self): return {}\n"
    (tmp_path / "own_drifting.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    keys = [key("own_drifting:M")]
    with monkeypatch.context() as patch:
        patch.setattr("own_drifting.M.g", 2)
        keys.append(key("own_drifting:M"))
    assert key("own_drifting:M") == keys[0]
    (tmp_path / "own_drifting.py").write_text(source.format(22))
    keys.append(key("own_drifting:M"))
    del sys.modules["own_drifting"]
    assert len({*keys, key("own_drifting:M")}) == 4


def test_plain_settings_are_described_as_the_release_described_them():
    params = {"C": np.float64(2), "class_weight": {0: 1}, "random_state": 1}
    entry = MethodEntry(method="sklearn.svm:SVC", params=params)
    name, revision, code, _, settings = make_contender(entry, "multi-class", ()).identity()
    assert (name, revision, code) == ("sklearn.svm:SVC", 1, None)
    assert settings == json.dumps([SVC(**params).get_params(), False], sort_keys=True)


@pytest.mark.parametrize(
    "sequence", [pd.Index, np.array, tuple, pd.Series, iter, lambda n: dict.fromkeys(n).keys()]
)
@pytest.mark.parametrize("columns", [["x", "id", "a", "b"], range(4)])
def test_labels_and_drop_take_any_sequence(sequence, columns):
    frame = pd.DataFrame([[0.5, 1, 0, 1], [1.5, 2, 1, 0], [2.5, 3, 1, 1]], columns=columns)

    def roles():
        return {"labels": sequence(columns[2:]), "drop": sequence(columns[1:2])}

    data, names = load_dataset(frame, **roles()), [str(name) for name in columns]
    assert (data.X.shape, data.labels) == ((3, 1), tuple(names[2:]))
    (entry,) = resolve_experiment("rows.csv", roles()).datasets
    assert (entry.labels, entry.drop) == (names[2:], names[1:2])
