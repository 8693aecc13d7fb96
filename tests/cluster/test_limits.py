"""A limit is named, whatever the estimator's library makes of the error that enforces it."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.commands import environment

# In a process of its own, since a limit takes over the alarm signal and kills child processes.
ATTEMPTS = """
import sys, time, types
import numpy as np, ray
from cluster.attempts import Limits, attempt

context = types.SimpleNamespace(get_node_id=lambda: "node", get_assigned_resources=dict)
ray.get_runtime_context = lambda: context

def swallowing():
    try:
        time.sleep(60)
    except BaseException:
        return "half of a fit"

def wrapping():
    swallowing()
    raise RuntimeError("the callback failed")

def interrupting():
    swallowing()
    raise KeyboardInterrupt

def catboost():
    rng = np.random.default_rng(0)
    booster = CatBoostClassifier(10**6, learning_rate=1e-5, folds=0)
    booster.fit(rng.normal(size=(2000, 10)), rng.integers(2, size=2000))

if "catboost" in sys.argv:
    from chainforest.standard.catboost import CatBoostClassifier
    __import__("catboost")
for name in sys.argv[1:]:
    for limits in (Limits(seconds=0.5), Limits(memory_gb=0.001)):
        outcome = attempt(limits, globals()[name])
        print(outcome.value, outcome.spoiled, outcome.error)
"""
NAMED = [
    "None True passed the time limit of 0.5 seconds",
    "None True ran out of memory: passed the limit of 0.001 GB",
]


def outcomes(*works):
    command = [sys.executable, "-c", ATTEMPTS, *works]
    return subprocess.check_output(command, env=environment(), text=True).splitlines()


def test_a_limit_is_named_though_its_error_is_swallowed_or_replaced():
    assert outcomes("swallowing", "wrapping", "interrupting") == NAMED * 3


@pytest.mark.skipif(not find_spec("catboost"), reason="the extra `catboost` is not installed")
def test_a_limit_is_named_in_catboost():
    assert outcomes("catboost") == NAMED
