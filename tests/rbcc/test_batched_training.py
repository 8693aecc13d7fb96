"""Networks that train together: independence, a step fit for a GPU, and what is chosen."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.utils._python_dispatch import TorchDispatchMode

from rbcc import BDClassifier, RBCCClassifier, selection
from rbcc.batches import Batches
from rbcc.graph import LabelDag
from rbcc.networks.bayesian import BayesianNetwork
from rbcc.networks.chains import ChainNetwork, OrderFreeNetwork
from rbcc.networks.features import SparseFeatures
from rbcc.networks.feedforward import FeedForwardNetwork
from rbcc.training import Regularisation, Schedule, Trainee, Training
from tests.generators import labelled_rows

DAG = LabelDag.from_edges([(0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3)], 4)
NETWORKS = {
    "rbcc": lambda: BayesianNetwork(6, DAG, "gru", 8),
    "rbcc-lstm": lambda: BayesianNetwork(6, DAG, "lstm", 8),
    "rcc": lambda: ChainNetwork(6, [2, 0, 3, 1], "gru", 8),
    "of-rcc": lambda: OrderFreeNetwork(6, 4, "gru", 8),
    "bcc": lambda: FeedForwardNetwork(6, DAG, 4),
}
ROWS = np.arange(120)
TRAINEES = [
    Trainee(1, Regularisation(0.0, 0.0), ROWS >= 0),
    Trainee(2, Regularisation(0.3, 0.0), ROWS % 5 > 0),
    Trainee(3, Regularisation(0.0, 0.2), ROWS < 3),  # most batches have none of its rows
    Trainee(4, Regularisation(0.5, 0.1), ROWS > 40),
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
every_network = pytest.mark.parametrize("name", NETWORKS)
both_forms = pytest.mark.parametrize("is_sparse", [False, True])


def training_of(name, trainees, is_sparse=False, device="cpu", Y=None):
    X, labels = labelled_rows()
    X, Y = X * (np.abs(X) > 0.5), labels if Y is None else Y
    network = NETWORKS[name]()
    weights = [network.drawn(np.random.default_rng(own.seed), None) for own in trainees]
    network.load(weights, torch.device(device))
    batches = Batches(network, sparse.csr_array(X) if is_sparse else X, Y, 32, 3, 0)
    return Training(network, trainees, batches, Schedule(3, 0.01, 0.1, "cosine"))


def trained(*arguments, **options):
    training = training_of(*arguments, **options)
    assert list(training.run()) == [1, 2, 3]
    return training.network.arrays()


def assert_same(first, second):
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=2e-4, err_msg=name)


@every_network
@both_forms
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_each_network_of_a_batch_equals_its_own_fit_alone(name, is_sparse, device):
    for trainee, together in zip(TRAINEES, trained(name, TRAINEES, is_sparse, device), strict=True):
        assert_same(together, *trained(name, [trainee], is_sparse))


@both_forms
def test_batches_too_large_to_keep_give_the_same_networks(is_sparse, monkeypatch):
    kept = trained("rbcc", TRAINEES[3:], is_sparse)
    monkeypatch.setattr("rbcc.batches.MOST_KEPT_CELLS", 0)
    batch = training_of("rbcc", TRAINEES, is_sparse).batches.shuffles[0][0]
    assert batch.inputs() is not batch.inputs()
    assert_same(*kept, *trained("rbcc", TRAINEES[3:], is_sparse))


@every_network
def test_a_network_learns_nothing_from_rows_that_it_holds_out(name):
    Y, trainee = labelled_rows()[1], TRAINEES[1]
    flipped = np.where(trainee.rows[:, None], Y, 1 - Y)
    assert_same(*trained(name, [trainee]), *trained(name, [trainee], Y=flipped))


def test_an_average_starts_with_the_members_of_a_smaller_one():
    small = {"hidden_size": 8, "epochs": 4}
    one, three = (BDClassifier(n_networks=n, **small).fit(*labelled_rows()) for n in (1, 3))
    assert_same(one.weights_[0], three.weights_[0])
    assert not np.allclose(*(own["output_weight"] for own in three.weights_[:2]), atol=0.01)


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.counts[operation.overloadpacket.__name__] += 1
        return operation(*args, **(kwargs or {}))


def operations(work):
    with Counting() as mode:
        work()
    return mode.counts


# A tensor made from the host's data, a copy between devices, and what reads a value to go on.
UPLOADS_AND_WAITS = {
    *("lift_fresh", "_to_copy", "_local_scalar_dense", "nonzero", "masked_select", "index"),
    *("repeat_interleave", "_unique2", "bincount", "equal", "_embedding_bag_backward"),
}


@every_network
@both_forms
def test_the_steps_upload_nothing_and_wait_for_nothing(name, is_sparse):
    assert set(operations(lambda: training_of(name, TRAINEES))) & UPLOADS_AND_WAITS
    two, four = (training_of(name, own, is_sparse) for own in (TRAINEES[2:], TRAINEES))
    counts = operations(lambda: list(four.run()))
    assert not set(counts) & UPLOADS_AND_WAITS
    assert counts["_fused_adamw_"] == 12
    assert counts == operations(lambda: list(two.run()))


@needs_cuda
@every_network
@both_forms
def test_on_a_card_the_steps_never_synchronise(name, is_sparse):
    training = training_of(name, TRAINEES, is_sparse, "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert list(training.run()) == [1, 2, 3]
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.fixture
def trainings(monkeypatch):
    """Every batch of networks that is started."""
    started, start = [], Training.__init__

    def record(self, *arguments):
        start(self, *arguments)
        started.append((self, arguments[1]))

    monkeypatch.setattr(Training, "__init__", record)
    return started


@pytest.mark.parametrize(
    "model", [RBCCClassifier([], dropout=0.3, epochs=2), RBCCClassifier.paper([], epochs=2)]
)
def test_with_dropout_and_epochs_given_nothing_is_searched(model, trainings):
    model.fit(*labelled_rows())
    assert [len(trainees) for _, trainees in trainings] == [model.n_networks]
    assert (model.dropout_, model.sparsity_, model.epochs_) == (model.dropout, 0, 2)
    assert len(model.loss_curve_) == 2


def test_what_is_given_stays_while_the_rest_is_chosen(trainings):
    model = BDClassifier(hidden_size=4, sparsity=0.02, epochs=4).fit(*labelled_rows())
    assert {own.regularisation.sparsity for _, all_ in trainings for own in all_} == {0.02}
    assert len({own.regularisation.dropout for own in trainings[0][1]}) > 2
    assert model.epochs_ == 4
    assert all(own.rows.all() for own in trainings[1][1])


def test_with_too_few_rows_to_choose_by_dropout_follows_their_features(trainings):
    model = BDClassifier(hidden_size=4).fit(*labelled_rows(12))
    assert len(trainings) == 1
    assert (model.dropout_, model.sparsity_, model.epochs_) == (6 / 120, 0, 80)


def test_candidates_that_do_not_fit_in_memory_together_take_turns(trainings, monkeypatch):
    together = BDClassifier(hidden_size=4, epochs=6).fit(*labelled_rows())
    monkeypatch.setattr(selection, "MOST_BYTES", {"cpu": 1, "cuda": 1})
    in_turns = BDClassifier(hidden_size=4, epochs=6).fit(*labelled_rows())
    assert [len(trainees) for _, trainees in trainings] == [12, 3, *[2] * 6, 3]
    assert_same(together.weights_[0], in_turns.weights_[0])


SMALL = {"hidden_size": 16, "n_networks": 1, "learning_rate": 0.01}


def test_a_few_features_among_many_get_sparsity_and_stay_sparse(trainings):
    X = sparse.random_array((900, 300), density=0.08, rng=0).astype(bool).tocsr()
    Y = X[:, :4].toarray() | X[:, [4, 5, 0, 1]].toarray()
    model = RBCCClassifier([], **SMALL).fit(X[:600], Y[:600])
    assert model.dropout_ == 0 < model.sparsity_
    assert model.score(X[600:], Y[600:]) > 0.95
    assert all(
        isinstance(own.batches.shuffles[0][0].inputs()[0], SparseFeatures) for own, _ in trainings
    )


def test_features_that_repeat_each_other_get_dropout():
    random = np.random.default_rng(0)
    Y = random.integers(2, size=(300, 3))
    X = Y.repeat(40, axis=1) + random.normal(scale=3, size=(300, 120))
    assert RBCCClassifier([], **SMALL).fit(X, Y).dropout_ > 0


def test_noise_is_trained_on_briefly_and_a_clean_signal_for_long():
    X, Y = labelled_rows(300)
    noise = np.random.default_rng(0).normal(size=(300, 60))
    brief, long = (BDClassifier(dropout=0.0, **SMALL).fit(x, Y) for x in (noise, X))
    assert brief.epochs_ == len(brief.loss_curve_) <= 20
    assert long.epochs_ >= 65


@pytest.mark.parametrize(
    ("shape", "done", "epochs"), [("cosine", 10, 19), ("cosine", 80, 80), ("exponential", 30, 30)]
)
def test_a_shorter_schedule_goes_as_far_as_the_longer_one_had(shape, done, epochs):
    assert Schedule(80, 0.1, 0, shape).cut_to_match(done) == Schedule(epochs, 0.1, 0, shape)
