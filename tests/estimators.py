"""Helpers for tests that fit every method."""

import tracemalloc

# Given these, a method searches for no setting of its own. Its own tests cover that search.
SETTLED = {"linear": {"C": 1.0}}


def quick_params(method):
    return {**method.params, **SETTLED.get(method.name, {})}


def shrunk(estimator, settings):
    """Apply each setting wherever the estimator, or one inside it, has a parameter of that name."""
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    return estimator.set_params(
        **{name: settings[own] for name, own in names.items() if own in settings}
    )


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
