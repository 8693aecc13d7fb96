import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse

import rbcc
from tests.generators import labelled_rows

NEURAL = ["RBCC", "RCC", "TSRCC", "OFRCC", "BCC", "BD"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def small(name, **params):
    model = getattr(rbcc, f"{name}Classifier")(
        epochs=15, n_networks=1, hidden_size=16, learning_rate=0.03
    )
    return model.set_params(
        **({"dag": [(0, 1), (2, 1)]} if hasattr(model, "dag") else {}), **params
    )


@pytest.mark.parametrize("name", NEURAL)
def test_an_lstm_learns_too(name):
    X, Y = labelled_rows()
    assert small(name, cell="lstm").fit(X, Y).score(X, Y) > 0.7


def test_the_callback_can_predict_and_stop_without_changing_the_training():
    X, Y = labelled_rows()
    seen = []
    watched = small("RBCC").fit(X, Y, lambda model, done: seen.append((done, model.score(X, Y))))
    assert [done for done, _ in seen] == pytest.approx(np.arange(1, 16) / 15)
    assert seen[-1][1] > seen[0][1]
    assert watched.loss_curve_ == small("RBCC").fit(X, Y).loss_curve_
    assert len(small("RBCC").fit(X, Y, lambda _, done: done > 0.3).loss_curve_) == 5


def test_seeds_differ_and_leave_global_random_state_alone():
    X, Y = labelled_rows()
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    curves = [small("RBCC", random_state=seed).fit(X, Y).loss_curve_ for seed in (1, 1, 2)]
    assert curves[0] == curves[1] != curves[2]
    assert torch.equal(before[0], torch.get_rng_state())
    np.testing.assert_array_equal(before[1], np.random.get_state()[1])


def test_networks_are_prepared_once_and_anew_after_a_fit(monkeypatch):
    X, Y = labelled_rows()
    model = small("RBCC").fit(X, Y)
    saved, expected = pickle.dumps(model), model.predict(X)
    with monkeypatch.context() as patch:
        patch.setattr(type(model), "_network", None)
        np.testing.assert_array_equal(np.vstack([model.predict(x[None]) for x in X]), expected)
        assert model.predict_proba(X).shape == Y.shape
    assert pickle.dumps(model) == saved
    assert model.fit(X, 1 - Y).score(X, 1 - Y) > 0.6


def test_an_outlying_feature_leaves_the_other_labels_their_probabilities():
    X, Y = labelled_rows()
    model, X = small("BD", decoder="seen").fit(X, Y), X[:20].copy()
    model.weights_[0]["feature_weight"][0, model.weights_[0]["output_weight"].shape[1] :] = 0
    X[:, 0] = 1e20
    seen, exact = (model.set_params(decoder=d).predict_top_k(X, 1) for d in ("seen", "exact"))
    np.testing.assert_array_equal(seen[0], exact[0])
    np.testing.assert_allclose(seen[1], exact[1], rtol=1e-6)


def test_torchs_global_modes_do_not_matter():
    X, Y = labelled_rows()
    expected = small("BCC", epochs=2).fit(X, Y).predict_proba(X)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_allclose(small("BCC", epochs=2).fit(X, Y).predict_proba(X), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_changed_shape_asks_for_a_new_fit():
    X, Y = labelled_rows()
    with pytest.raises(ValueError, match="Fit the estimator again"):
        small("RBCC", epochs=1).fit(X, Y).set_params(hidden_size=5).predict(X)


def test_a_given_dag_needs_no_ray_pgmpy_or_compiler():
    script = """
import sys
sys.modules.update(ray=None, pgmpy=None, optuna=None)
import numpy as np
from rbcc import RBCCClassifier
X = np.random.default_rng(0).normal(size=(200, 2))
print(RBCCClassifier([(0, 1)], epochs=10, n_networks=1).fit(X, X > 0).score(X, X > 0))
assert "torch._dynamo" not in sys.modules
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) > 0.8


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "no such CUDA"), ("gpu", "must be")])
def test_a_missing_device_is_a_clear_error(device, message):
    with pytest.raises(ValueError, match=message):
        small("BD", device=device).fit(*labelled_rows())


def test_a_model_from_a_missing_gpu_predicts_on_the_cpu():
    X, Y = labelled_rows()
    model = small("RBCC", device="cpu").fit(X, Y)
    expected = model.predict(X)
    np.testing.assert_array_equal(model.set_params(device="cuda:99").predict(X), expected)


@needs_cuda
@pytest.mark.parametrize("name", NEURAL)
@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_cuda_agrees_with_the_cpu(name, cell, is_sparse):
    X, Y = labelled_rows()
    if is_sparse:
        X = sparse.hstack([X, sparse.eye_array(len(X))], format="csr")
    models = [
        small(name, cell=cell, dropout=0.0, epochs=3, device=d).fit(X, Y) for d in ("cpu", "cuda")
    ]
    np.testing.assert_allclose(models[1].loss_curve_, models[0].loss_curve_, rtol=0.01)
    moved = pickle.loads(pickle.dumps(models[1])).set_params(device="cpu")
    np.testing.assert_allclose(moved.predict_proba(X), models[1].predict_proba(X), atol=1e-3)
    assert small(name, cell=cell, device="cuda").fit(X, Y).score(X, Y) > 0.6
