"""No card is needed: torch's answers are given here."""

import numpy as np
import pytest
import torch

import chainforest
from chainforest.data.columns.embeddings import network as embedding_network
from chainforest.devices import allowing_gpu, choose_device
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
