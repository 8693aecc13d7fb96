"""`tabm`, beyond what the contracts ask of every method."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

from chainforest.core.context import Context
from chainforest.standard.tabm import MultiLabelTabMClassifier, TabMClassifier
from chainforest.standard.tabm.schedule import most_steps
from chainforest.standard.tabm.training import Table, Training
from tests.generators import classed_rows, labelled_rows

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
LAYOUTS = ["frame", "wide frame", "wide", "sparse"]


def small(kind=TabMClassifier, **settings):
    usual = {"n_members": 3, "hidden_size": 16, "max_steps": 60, "n_networks": 1, "device": "cpu"}
    return kind(**{"learning_rate": 0.02, **usual, **settings})


def table(layout="frame", n_rows=200):
    X, y = classed_rows(n_rows)
    noise = np.random.default_rng(1).normal(size=(n_rows, 600)).astype(np.float32)
    if layout == "sparse":
        return sparse.csr_array(np.hstack([X, noise * (noise > 2.3)])), y
    if layout == "wide":
        return np.hstack([X, noise]), y
    frame = pd.DataFrame(X if layout == "frame" else np.hstack([X, noise[:, :150]])).add_prefix("x")
    frame.loc[::7, "x0"] = np.nan
    return frame.assign(kind=pd.Categorical(np.array(["a", "b", None])[y]), flag=y == 1), y


@pytest.fixture
def trained_rows(monkeypatch):
    found, start = [], Training.__init__

    def spy(self, table, network, train, *rest):
        found.append(train)
        start(self, table, network, train, *rest)

    monkeypatch.setattr(Training, "__init__", spy)
    return found


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_computes_what_torch_trained(layout, device):
    X, y = table(layout)
    model = small(max_steps=12, device=device).fit(X, y)
    [network], [chunk] = model.networks_, model._chunks(X)
    assert ("from_plain" in network.weights) == (layout != "frame")
    assert (len(network.weights["bins"]) > 0) == ("frame" in layout)
    rows = model.inputs_.transform(chunk)
    on_device = Table(model.inputs_, rows, y, device)
    weights = {name: on_device.tensor(values) for name, values in network.weights.items()}
    expected = on_device.logits(weights, np.arange(len(y))).cpu()
    np.testing.assert_allclose(network.logits(model.inputs_, rows), expected, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["frame", "sparse"])
def test_the_seed_alone_decides(layout, device):
    X, y = table(layout)
    first, again, other = (
        small(max_steps=12, device=device, random_state=seed).fit(X, y).predict_proba(X)
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@needs_cuda
@pytest.mark.parametrize("layout", LAYOUTS)
def test_cuda_agrees_with_the_cpu_at_one_size(layout):
    X, y = table(layout)
    found = [small(max_steps=12, device=d).fit(X, y).predict_proba(X) for d in ("cpu", "cuda")]
    np.testing.assert_allclose(*found, atol=0.02)


@needs_cuda
def test_cuda_trains_the_full_size():
    X, Y = labelled_rows(600)
    model = MultiLabelTabMClassifier(device="cuda").fit(X, Y)
    assert model.networks_[0].weights["heads"].shape == (32, 4, 512)
    assert (model.predict(X) == Y).mean() > 0.9


def test_the_size_follows_the_device_unless_it_is_given():
    assert TabMClassifier()._size(500, "cpu") == (8, 64, 2)
    assert TabMClassifier()._size(50_000, "cpu") == (8, 128, 2)
    assert TabMClassifier()._size(500, "cuda:1") == (32, 512, 2)
    assert small()._size(500, "cuda") == small()._size(500, "cpu") == (3, 16, 2)


def test_the_steps_are_bounded_by_the_size_of_the_data():
    assert most_steps(1000, 80, 8) < most_steps(10**5, 80, 8) < most_steps(10**6, 80, 8)
    assert most_steps(10**6, 80, 8) == most_steps(10**8, 80, 8)
    assert most_steps(10**5, 2000, 8) < most_steps(10**5, 80, 8)


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "no such CUDA"), ("gpu", "must be")])
def test_a_device_that_is_not_there_is_named(device, message):
    with pytest.raises(ValueError, match=message):
        small(device=device).fit(*classed_rows())


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="Lower learning_rate"):
        small(learning_rate=1e20).fit(*classed_rows())


def test_it_predicts_without_torch(tmp_path):
    X, y = table()
    models = [small().fit(X, y), small(MultiLabelTabMClassifier).fit(X, np.eye(3)[y])]
    (tmp_path / "models").write_bytes(pickle.dumps([(m, X, m.predict_proba(X)) for m in models]))
    script = """
import pickle, sys
for model, X, expected in pickle.load(open(sys.argv[1], "rb")):
    assert abs(model.predict_proba(X) - expected).max() < 1e-6
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "models"], check=True)


def test_the_model_does_not_grow_with_the_rows():
    few, many = (len(pickle.dumps(small(max_steps=1).fit(*table(n_rows=n)))) for n in (400, 8000))
    assert many < 1.05 * few


def test_it_learns_a_quantity_that_bends_often():
    x = np.random.default_rng(0).uniform(size=(2000, 1))
    y = (x[:, 0] * 8).astype(int) % 2
    assert small(max_steps=150).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:]) > 0.9


def test_it_learns_thousands_of_categories():
    random = np.random.default_rng(0)
    codes = random.integers(2000, size=12_000)
    X, y = pd.DataFrame({"id": pd.Categorical(codes)}), random.integers(2, size=2000)[codes]
    model = small(max_steps=200).fit(X[:10_000], y[:10_000])
    assert roc_auc_score(y[10_000:], model.predict_proba(X[10_000:])[:, 1]) > 0.9


def test_rare_and_unseen_categories_are_alike_and_gaps_are_their_own():
    names = ["a", "b", None] * 60 + ["once", "only"]
    X = pd.DataFrame({"kind": pd.Categorical(names, ["a", "b", "once", "only", "unused"])})
    model = small().fit(X, [0, 1, 2] * 60 + [0, 1])
    new = pd.DataFrame({"kind": ["b", "a", None, "once", "only", "unused", "unknown"]})
    assert model.predict(new)[:3].tolist() == [1, 0, 2]
    found = model.predict_proba(new)
    np.testing.assert_allclose(found[[4, 5, 6]], found[[3, 3, 2]], atol=1e-6)


def test_a_gap_in_a_quantity_can_tell_the_class():
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    X[y == 1, 0] = np.nan
    assert small().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [TabMClassifier, MultiLabelTabMClassifier])
def test_codes_give_what_the_frame_gives(kind):
    X, y = table()
    model = small(kind).fit(X, y if kind is TabMClassifier else np.eye(3)[y])
    codes = X.assign(kind=X["kind"].cat.codes.replace(-1, np.nan)).to_numpy(np.float32)
    np.testing.assert_array_equal(model.taking_codes().predict_proba(codes), model.predict_proba(X))
    with pytest.raises(ValueError, match="must be a data frame"):
        model.predict(codes)
    with pytest.raises(ValueError, match="infinity"):
        model.predict(X.assign(x1=np.inf))


@pytest.mark.parametrize("is_alone", [False, True])
def test_constant_columns_have_no_effect(is_alone):
    X, y = table()
    X = (X[[]] if is_alone else X).assign(
        year=2023.0, none=np.nan, site=pd.Categorical(["a"] * 200)
    )
    model = small().fit(X, y)
    for changed in (X.assign(year=-1e30, none=5.0, site="b"), X.assign(year=np.nan)):
        np.testing.assert_array_equal(model.predict_proba(changed), model.predict_proba(X))


def test_far_values_swamp_nothing():
    X, y = classed_rows(300)
    X[0, 0] = 1e30
    model = small().fit(X, y)
    assert model.score(X, y) > 0.88
    far, edge = X.copy(), X.copy()
    far[:, 4], edge[:, 4] = 1e30, X[:, 4].max()
    np.testing.assert_array_equal(model.predict_proba(far), model.predict_proba(edge))
    assert model.score(far, y) > 0.8


def test_each_network_holds_out_other_whole_groups(trained_rows):
    units = np.arange(240) // 5
    small(n_networks=3, max_steps=1).fit(*classed_rows(240), context=Context(units=units))
    held = [set(units) - set(units[train]) for train in trained_rows]
    assert [5 * len(groups) for groups in held] == [240 - len(train) for train in trained_rows]
    assert len(set.union(*held)) == sum(map(len, held)) > 12


def test_in_time_order_the_latest_rows_stop_it_and_all_are_then_learned(trained_rows):
    small(max_steps=12).fit(*classed_rows(240), context=Context(times=np.arange(240)))
    assert [train.tolist() for train in trained_rows] == [[*range(210)], [*range(240)]]


def test_it_stops_early_on_noise():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(800, 20)), random.integers(2, size=800)
    model = small(max_steps=10**6).fit(X, y)
    assert model.n_steps_ < 100
    assert model.predict_proba(random.normal(size=(200, 20))).std() < 0.15


def test_training_leaves_denormals_as_they_were():
    small(max_steps=1).fit(*classed_rows())
    assert np.float32(1e-30) * np.float32(1e-10) > 0
