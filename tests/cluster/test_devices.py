"""No card is needed: torch's answers are given here."""

import os
from types import SimpleNamespace

import pytest
import ray
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import chainforest
from chainforest.experiment import MethodEntry
from chainforest.running.estimators.contenders import make_contender
from chainforest.running.plan.planning import plan_tasks
from chainforest.sources import load_sources, resolve_experiment
from cluster import devices
from cluster.devices import Hardware
from stacking import StackedForestClassifier


def worker(monkeypatch, share, is_usable):
    context = SimpleNamespace(get_assigned_resources=lambda: {"GPU": share} if share else {})
    monkeypatch.setattr("ray.get_runtime_context", lambda: context)
    monkeypatch.setattr("ray.get_gpu_ids", lambda: [0] * bool(share))
    monkeypatch.setattr("chainforest.devices.torch_has_gpu", lambda: is_usable)


@pytest.mark.parametrize(
    ("gpu", "is_usable", "device", "gpus"),
    [(None, True, "cuda", 0.25), (None, False, "cpu", 0), (False, True, "cpu", 0)],
)
def test_the_device_that_ran_is_the_one_recorded(monkeypatch, gpu, is_usable, device, gpus):
    contender = make_contender(MethodEntry(method="mlp-log", gpu=gpu), "multi-class", ("a", "b"))
    worker(monkeypatch, 0.25 * contender.hardware.takes_gpu, is_usable)
    assert devices.placed(contender.build(0, {}), contender.hardware).device == device
    assert devices.usage() == {"device": device, "gpus": gpus}


def test_gpu_false_reaches_into_a_pipeline(monkeypatch):
    worker(monkeypatch, 0, True)
    pipeline = make_pipeline(StackedForestClassifier("mlp"))
    assert devices.placed(pipeline, Hardware(False, False))[0].device == "cpu"


def test_a_share_without_a_device_parameter_is_recorded_without_a_device(monkeypatch):
    worker(monkeypatch, 0.5, True)
    devices.placed(SVC(), Hardware(True, True))
    assert devices.usage() == {"device": None, "gpus": 0.5}


def test_a_device_error_that_the_estimator_caught_is_still_noticed(monkeypatch):
    def synchronize():
        raise RuntimeError("CUDA error: device-side assert triggered")

    assert not devices.is_device_lost("ValueError: a bug of the user's")
    monkeypatch.setattr(devices, "_cuda", lambda: SimpleNamespace(synchronize=synchronize))
    assert devices.is_device_lost(None)


def test_gpu_false_hides_the_cards_from_its_own_fits_and_trials_alone(
    shared_ray, monkeypatch, tmp_path
):
    class Looking(DummyClassifier):
        def fit(self, X, y):
            is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
            assert is_hidden == (self.constant == 0)
            return super().fit(X, y)

    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        pytest.skip("the cards are hidden already")
    nodes = [{**node, "Resources": {**node["Resources"], "GPU": 1}} for node in ray.nodes()]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    space = {"strategy": ["prior", "uniform"]}
    methods = [
        {"name": "hidden", "method": Looking(constant=0), "space": space, "gpu": False},
        {"name": "free", "method": Looking(constant=1), "space": space},
    ]
    run = chainforest.run("digits", tmp_path, methods=methods, holdout=0.5, trials=2, workers=1)
    assert run.trials["status"].tolist() == ["ok"] * 4
    assert set(run.results["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("data", "method", "keys"), [("known-dag", "rbcc", 2), ("digits", "mlp-log", 1)]
)
def test_gpu_false_changes_a_search_key_only_where_format_1_stopped_no_trial(data, method, keys):
    methods = [{"name": "usual", "method": method}, {"name": "cpu", "method": method, "gpu": False}]
    experiment = resolve_experiment(data, {"methods": methods, "trials": 2, "holdout": 0.5})
    plan = plan_tasks(experiment, load_sources(experiment, data, None))
    assert len({task.search_key for task in plan if task.contender.method.name == method}) == keys
