"""Helpers for tests that fit every method."""

import tracemalloc
from importlib.util import find_spec

import pytest

from chainforest.methods import METHODS, find_method

INSTALLED = [method for method in METHODS if not method.extra or find_spec(method.extra)]
# With these a method searches for little or nothing. Its own tests cover the search.
QUICK = {
    "linear": {"C": 1.0},
    "svm": {"C": 2.0, "gamma_factor": 1.0},
    "kernel-ridge": {"gamma": 1.0, "alpha": 0.3},
    "discriminant": {"pooling": 1.0},
    "mlp": {"hidden_size": 16, "learning_rate": 0.02, "max_steps": 60, "n_networks": 1},
    "tabm": {"n_members": 2, "hidden_size": 16, "learning_rate": 0.03, "max_steps": 36},
    "catboost": {"learning_rate": 0.5, "max_depth": 3, "folds": 0},
    "lightgbm": {"learning_rate": 0.5, "extra_trees": False},
    "lightgbm-features": {"learning_rate": 0.5, "extra_trees": False},
}
# scikit-learn's checks that a weight of 2 is two rows. Ours are relative, and a row stays one.
AS_REPEATED_ROWS = {f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")}


def each_class(kind):
    """Gives the `model` fixture one row of the method table for each estimator class."""
    rows = {method.estimator: method for method in reversed(METHODS) if method.kind == kind}
    return pytest.mark.parametrize("model", [*rows.values()], ids=lambda m: m.name, indirect=True)


def quick(method, settings):
    """A method's estimator, shrunk."""
    estimator = shrunk(installed(method).estimator_class()(**method.params), settings)
    return estimator.set_params(**QUICK.get(method.name, {}))


def shrunk(estimator, settings):
    """Apply each setting wherever the estimator, or one inside it, has a parameter of that name."""
    names = {path: path.rpartition("__")[2] for path in estimator.get_params()}
    return estimator.set_params(
        **{path: settings[name] for path, name in names.items() if name in settings}
    )


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def installed(method):
    """Skip the test if the method's extra is absent."""
    if method not in INSTALLED:
        pytest.skip(f"{method.name} needs the extra {method.extra}")
    return method


def key_rbcc_as_released(monkeypatch):
    """The stored runs tuned RBCC's first revision. With its keys, their search is reused."""
    from rbcc import RBCCClassifier

    names = [name for name in RBCCClassifier._get_param_names() if name != "sparsity"]
    monkeypatch.setattr(RBCCClassifier, "_get_param_names", lambda *_: names)
    monkeypatch.setitem(vars(find_method("rbcc", "multi-label")), "revision", 1)
