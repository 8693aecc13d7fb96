import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError

from stacking import CascadeClassifier, StackedForestClassifier, distance_learners, neural_learners
from stacking.forest import Piece
from tests.generators import classed_rows


def noise_rows():
    random = np.random.default_rng(0)
    return random.normal(size=(400, 4)), random.integers(2, size=400)


@pytest.mark.parametrize(("folds", "low", "high"), [(0, 1.0, 1.0), (3, 0.4, 0.6)])
def test_out_of_fold_votes_cannot_remember_noise(folds, low, high):
    X, y = noise_rows()
    votes = CascadeClassifier(n_estimators=10, folds=folds).begin(X, y).grow().votes
    assert low <= (votes.mean(axis=2).argmax(axis=1) == y).mean() <= high


@pytest.mark.parametrize("folds", [0, 3])
def test_depth_is_chosen_on_rows_that_the_trees_never_saw(folds):
    X, y = noise_rows()
    X = X[:, :2].round(0) + X[:, 2:].round(0) / 10  # rows with twins betray out-of-fold scores
    model = CascadeClassifier(n_estimators=10, folds=folds, max_layers=3, patience=3).fit(X, y)
    assert len(model.layer_scores_) == 3
    assert max(model.layer_scores_) < 0.65
    assert model.depth_ == np.argmax(model.layer_scores_) + 1
    np.testing.assert_array_equal(model.predict_by_layer(X)[:, model.depth_ - 1], model.predict(X))


@pytest.mark.parametrize("features", ["mean", "linear", "log"])
def test_later_layers_mend_a_shallow_forest(features):
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = (X[:, 0] > 0.4) + 2 * (X[:, 1] > 0.4)
    model = CascadeClassifier.paper(features, n_estimators=15, max_depth=2, depth=3)
    accuracy = (model.fit(X[:600], y[:600]).predict_by_layer(X[600:]) == y[600:, None]).mean(axis=0)
    assert accuracy[2] > accuracy[0] + 0.1


@pytest.mark.parametrize("entries", [3, "all"])
def test_a_forest_grown_in_pieces_is_the_same_forest(entries):
    X, y = classed_rows()
    model = CascadeClassifier(forest="mixed", n_estimators=7, depth=3, entries_per_tree=entries)
    expected = model.fit(X, y).predict_proba(X + 0.5)
    job = model.begin(X, y)
    while job:
        job = model.add_layer(job, Piece.join(job.grow(m) for m in (range(3), range(3, 7))))
    np.testing.assert_array_equal(model.predict_proba(X + 0.5), expected)


@pytest.mark.parametrize(
    "model",
    [
        CascadeClassifier(n_estimators=50_000, entries_per_tree="all"),
        StackedForestClassifier("svm", n_estimators=50_000),
        StackedForestClassifier("cnn", n_estimators=50_000),
        StackedForestClassifier("knn", n_estimators=500, max_memory_gb=0.05),
    ],
)
def test_a_setting_too_large_for_memory_is_refused_at_once(model):
    with pytest.raises(MemoryError, match=r"needs about [\d.e+]+ GB.*Lower n_estimators"):
        model.fit(*classed_rows())


@pytest.mark.parametrize(
    ("meta", "module", "limit"),
    [("svm", distance_learners, "MOST_KERNEL_ROWS"), ("cnn", neural_learners, "MOST_CACHED_CELLS")],
)
def test_the_path_for_large_data_gives_the_same_model(meta, module, limit, monkeypatch):
    (X, y), model = classed_rows(), StackedForestClassifier(meta, n_estimators=8, device="cpu")
    monkeypatch.setattr(distance_learners, "KERNEL_BLOCK_ROWS", 16)
    expected = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(module, limit, 10)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize("meta", ["svm", "mlp"])
def test_a_small_epsilon_works_on_out_of_fold_votes(meta):
    model = StackedForestClassifier(meta, "log", n_estimators=20, epsilon=1e-3)
    assert model.fit(*classed_rows(300)).score(*classed_rows(300, seed=1)) > 0.85


def test_a_refit_that_fails_leaves_no_model():
    X, y = classed_rows()
    model = CascadeClassifier(n_estimators=3).fit(X, y)
    with pytest.raises(MemoryError):
        model.set_params(max_memory_gb=1e-9).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_cnn_needs_matrices():
    with pytest.raises(ValueError, match="needs matrices"):
        StackedForestClassifier("cnn", "trees").fit(*classed_rows())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("meta", ["mlp", "cnn"])
def test_cuda_agrees_with_the_cpu(meta):
    X, y = classed_rows()
    cpu, cuda = (
        StackedForestClassifier(meta, n_estimators=8, device=d).fit(X, y) for d in ("cpu", "cuda")
    )
    expected = cuda.predict_proba(X)
    np.testing.assert_allclose(cpu.predict_proba(X), expected, atol=0.02)
    cuda.set_params(device="cpu")
    np.testing.assert_allclose(cuda.predict_proba(X), expected, atol=1e-3)
