"""No card is needed: torch's answers are given here."""

import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline

import chainforest
from chainforest.data.columns.embeddings import network as embedding_network
from chainforest.devices import allowing_gpu, choose_device
from chainforest.standard.tabm import TabMClassifier
from cluster.access import Access
from rbcc import RBCCClassifier
from stacking import StackedForestClassifier
from tests.cards import mock_card
from tests.chainforest.test_embeddings import StandIn, model_folder
from tests.model_fixtures import NEW_MESSAGES, messages_table

X = np.random.default_rng(0).normal(size=(40, 3))
NETWORKS = [
    (RBCCClassifier(epochs=1), (X[:, :2] > 0).astype(int)),
    (StackedForestClassifier("mlp", epochs=1), (X[:, 0] > 0).astype(int)),
]


def test_a_card_is_chosen_only_where_it_works_and_is_allowed(monkeypatch):
    card = mock_card(monkeypatch)
    assert [choose_device(name) for name in ("auto", "cpu", "cuda:0")] == ["cuda", "cpu", "cuda:0"]
    with allowing_gpu(False):
        assert choose_device() == "cpu"
    assert choose_device() == "cuda"
    card.has_kernels = False
    assert choose_device() == choose_device("cuda") == "cpu"
    with pytest.raises(ValueError, match="no such CUDA device that it can use"):
        choose_device("cuda", strict=True)


@pytest.mark.parametrize(("network", "y"), NETWORKS)
def test_networks_fit_and_predict_beside_a_card_without_kernels(monkeypatch, network, y):
    card = mock_card(monkeypatch)
    card.has_kernels = False
    assert torch.cuda.is_available()
    expected = network.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(network.set_params(device="cuda").predict_proba(X), expected)


@pytest.mark.parametrize(
    ("gpu", "resources"), [("gpu = false", ""), ("", "resources.gpus_per_trial = 0")]
)
def test_a_run_that_refuses_the_gpu_embeds_exports_and_predicts_without_it(
    plain_executor, monkeypatch, tmp_path, gpu, resources
):
    mock_card(monkeypatch)
    monkeypatch.setattr(embedding_network, "version", lambda name: "6.0.0")
    monkeypatch.setattr(embedding_network, "open_network", library := StandIn())
    model_folder(tmp_path / "small")
    messages_table().to_csv(tmp_path / "messages.csv", index=False)
    (study := tmp_path / "study.toml").write_text(f"""
        name = "study"
        {resources}
        datasets = [{{ source = "messages.csv", target = "topic", read.embeddings = "small" }}]
        [[methods]]
        method = "mlp-log"
        params = {{ epochs = 1, n_estimators = 4 }}
        {gpu}
    """)
    run = chainforest.run(study, tmp_path / "run", holdout=0.5, workers=1, data_dir=tmp_path)
    for origin in (run, run.path):
        chainforest.export(origin, tmp_path / "x.model", method="mlp-log")
        model = chainforest.load_model(tmp_path / "x.model")
        assert len(model.predict(NEW_MESSAGES)) == len(NEW_MESSAGES)
        assert model.estimator.device == "cpu"
    assert [options["device"] for options in library.loads] == ["cpu", "cpu"]


@pytest.fixture
def tabm_sizes(monkeypatch):
    """The members that each fit would have had on its device. It trains a tiny network instead."""
    sizes, size = [], TabMClassifier._size

    def noted(self, n_rows, _):
        sizes.append(size(self, n_rows, choose_device(self.device)).n_members)
        return size(TabMClassifier(2, hidden_size=4), n_rows, "cpu")

    monkeypatch.setattr(TabMClassifier, "_size", noted)
    monkeypatch.setattr(
        "chainforest.standard.tabm.classifiers.choose_device", lambda *_, **__: "cpu"
    )
    monkeypatch.setattr("cluster.access.is_connected", lambda: False)
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    return sizes


@pytest.mark.parametrize("wrapped", [lambda network: network, make_pipeline])
def test_a_run_resumed_beside_a_gpu_fits_the_full_tabm_and_keeps_the_small_one(
    plain_executor, tabm_sizes, monkeypatch, tmp_path, wrapped
):
    data = chainforest.load_dataset(X, X[:, 0] > 0)
    mock_card(monkeypatch)

    def sizes_fitted(is_counted):
        monkeypatch.setattr("cluster.ray_internals.counts_gpu_here", lambda: is_counted)
        tabm_sizes.clear()
        methods = [wrapped(TabMClassifier(max_steps=2, n_networks=1))]
        run = chainforest.run(data, tmp_path, methods=methods, folds=2, workers=1, quiet=True)
        assert set(run.results["status"]) == {"ok"}
        return list(tabm_sizes)

    monkeypatch.setattr("chainforest.running.head_start.start_early", lambda *_: None)
    assert sizes_fitted(False) == [8, 8]  # though torch has a card by the time of the fit
    assert sizes_fitted(True) == [32, 32]
    assert sizes_fitted(True) + sizes_fitted(False) == []


def test_fit_takes_the_full_tabm_where_it_finds_a_gpu(tabm_sizes, monkeypatch):
    mock_card(monkeypatch)
    monkeypatch.setattr("cluster.ray_internals.counts_gpu_here", lambda: True)
    tabm = {"method": "tabm", "params": {"max_steps": 2, "n_networks": 1}}
    chainforest.Classifier(methods=[tabm]).fit(X, X[:, 0] > 0)
    assert set(tabm_sizes) == {32}
    assert not Access(None, None, 0, 1).has_gpu()


def test_a_cluster_is_asked_for_its_gpus_and_not_this_machine(shared_ray, monkeypatch):
    mock_card(monkeypatch)
    monkeypatch.setattr("cluster.ray_internals.counts_gpu_here", lambda: True)
    assert [Access(None, None, share, 1).has_gpu() for share in (None, 0, 0.5)] == [
        False,
        False,
        True,
    ]
