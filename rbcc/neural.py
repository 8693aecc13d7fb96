"""The scikit-learn estimator that the six neural methods share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from sklearn.utils import check_random_state, gen_batches

from chainforest.core.context import Context, weighted_rows, weights_of
from chainforest.devices import choose_device
from chainforest.portable.parameters import (
    AUTO,
    BELOW_ONE,
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    Constraints,
    StrOptions,
    check_parameters,
    fitting,
)
from rbcc.base import CHUNK_ROWS, MultiLabelClassifier, chunk_of
from rbcc.batches import Batches, auto_batch_size
from rbcc.decoding.decoders import Decoder
from rbcc.decoding.ranking import Ranked
from rbcc.networks.base import Network
from rbcc.networks.cells import GATES
from rbcc.networks.features import Features
from rbcc.scaling import FeatureScaler, bounded
from rbcc.selection import MOST_EPOCHS, candidates, choose
from rbcc.training import Schedule, Trainee, Training

PAPER_SETTINGS = {
    "hidden_size": 100,
    "n_networks": 1,
    "epochs": 100,
    "batch_size": 128,
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "exponential",
    "dropout": 0.0,
    "sparsity": 0.0,
    "scale": False,
    "prior_bias": False,
    "decoder": "greedy",
}

READ_EVERY = 20  # epochs, so that a training that diverges soon ends
LEAST_PRIOR = 1e-9  # very uneven weights can round a share to 1, whose logit is infinite

# Each estimator's decoder, with the weights and the device that it was made from. It is kept apart
# so that no copy or saved model holds a tensor.
_PREPARED: WeakKeyDictionary[Any, tuple[Any, str, Decoder]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralClassifier(MultiLabelClassifier):
    """Trains `n_networks` networks, and decodes label sets from their averaged probabilities.

    Parameters
    ----------
    cell : `gru` or `lstm`.
    hidden_size : The size of the recurrent state.
    n_networks : How many networks to train and average.
    epochs : Passes over the rows. `auto` chooses up to 80, on held-out training rows.
    learning_rate, weight_decay : AdamW's settings.
    batch_size : `auto` is a twentieth of the rows, from 32 to 256.
    schedule : `cosine`, or `exponential` for a rate that falls by 1% each epoch.
    dropout : The share of feature values hidden from each training step. `auto` chooses it on
        held-out training rows.
    sparsity : A group lasso on each feature's weights, which drops features that do not help.
        `auto` is chosen along with `dropout`, and is 0 where that is given.
    scale : Whether to standardise the features. Sparse features stay sparse.
    prior_bias : Whether outputs start at the labels' frequencies, which rare labels need.
    decoder : `greedy`, `beam`, `seen` (the most probable label set of the training data) or
        `exact`. `auto` is `seen`, except that an unseen set wins if it is far more probable; it
        looks for one with `exact`, or with `beam` if the model is too wide for that.
    beam_width : For `beam`.
    device : `auto`, `cpu`, `cuda` or `cuda:N`.
    random_state : The seed. Global random state is untouched unless this is None.

    Attributes
    ----------
    novelty_ : The share of training rows with a label set of their own, which estimates how often
        a new row has an unseen one.
    dropout_, sparsity_, epochs_ : The values in use, given or chosen.
    loss_curve_ : The mean training loss of each epoch.
    weights_ : Each network's weights as NumPy arrays, so a model from a GPU loads anywhere.
    """

    cell: str = "gru"
    hidden_size: int = 100
    n_networks: int = 3
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 3e-3
    weight_decay: float = 0.3
    schedule: str = "cosine"
    dropout: float | str = "auto"
    sparsity: float | str = "auto"
    scale: bool = True
    prior_bias: bool = True
    decoder: str = "auto"
    beam_width: int = 8
    device: str = "auto"
    random_state: Any = 0

    uses_context = True
    _decoder_class: ClassVar[type[Decoder]]
    _parameter_constraints: ClassVar[Constraints] = {
        "cell": [StrOptions(set(GATES))],
        "hidden_size": [COUNT],
        "n_networks": [COUNT],
        "epochs": [COUNT, AUTO],
        "batch_size": [COUNT, AUTO],
        "learning_rate": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE],
        "schedule": [StrOptions({"cosine", "exponential"})],
        "dropout": [BELOW_ONE, AUTO],
        "sparsity": [BELOW_ONE, AUTO],
        "scale": ["boolean"],
        "prior_bias": ["boolean"],
        "decoder": [StrOptions({"auto", "greedy", "beam", "seen", "exact"})],
        "beam_width": [COUNT],
        "device": [str],
        "random_state": ["random_state"],
    }

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The estimator with the settings of Gerych et al. (2021), except for `changes`."""
        return cls(**{**PAPER_SETTINGS, **changes})

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "hidden_size": [64, 100, 160],
            "learning_rate": {"low": 5e-4, "high": 2e-2, "log": True},
            "weight_decay": {"low": 1e-3, "high": 2.0, "log": True},
            "dropout": {"low": 0.0, "high": 0.8},
            "sparsity": [0.0, 0.05, 0.1, 0.25],
        }

    @torch.inference_mode(False)
    def fit(  # type: ignore[override]  # `callback` was the third parameter first
        self,
        X: Any,
        y: Any,
        callback: Callable[[Self, float], Any] | None = None,
        sample_weight: Any = None,
        *,
        context: Context | None = None,
    ) -> Self:
        """Fit on features `X` and a (rows, labels) matrix `y` of 0 and 1.

        `callback(estimator, progress)` runs after each epoch of the final networks, with the share
        of epochs done. It may call `predict`, and stops the training by returning True.
        """
        if not (callback is None or callable(callback)):
            raise TypeError("callback must be a function. Pass weights as sample_weight=.")
        device = torch.device(choose_device(self.device, strict=True))
        with fitting(self):
            X, y, context = weighted_rows(X, y, sample_weight, context)
            X, Y = self._begin_fit(X, y, context)
        self._learn_structure(X, Y, [str(name) for name in getattr(y, "columns", ())], context)
        self.loss_curve_: list[float] = []
        self.weights_: list[dict[str, np.ndarray]] = []
        self.seen_sets_, sets = np.unique(Y, axis=0, return_inverse=True)
        self.novelty_ = float(np.average(np.bincount(sets)[sets] == 1, weights=weights_of(context)))
        if not Y.shape[1]:
            return self
        self.scaler_ = FeatureScaler("deviation" if self.scale else "none", self.scale).fit(X)
        self._check_decoder(self._decoder_class(self._network(), self.seen_sets_))
        training = self._training(bounded(self.scaler_.transform(X)), Y, device, context)
        for done in training.run():
            if callback or done == self.epochs_ or done % READ_EVERY == 0:
                self.loss_curve_ = training.loss_curves(done).mean(axis=1).tolist()
                self.weights_ = training.network.arrays()
            if callback and callback(self, done / self.epochs_):
                break
        return self

    @torch.no_grad()
    def predict_top_k(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k best label sets as (rows, k, labels), and their (rows, k) probabilities.

        The sets are those that the decoder ranks first; `greedy` widens to a beam of k. Where it
        finds fewer than k, the rest have probability 0.
        """
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"k must be a positive integer, not {k!r}.")
        X = self._check_features(X)
        sets = np.tile(self.constants_, (X.shape[0], k, 1))
        probabilities = np.zeros((X.shape[0], k))
        if not len(self.varying_):
            probabilities[:, 0] = 1
            return sets, probabilities
        decoder = self._decoder()
        for rows in gen_batches(X.shape[0], CHUNK_ROWS):
            found, scores = self._rank(decoder, chunk_of(X, rows), k)
            sets[rows, : found.shape[1], self.varying_] = found
            probabilities[rows, : found.shape[1]] = np.exp(scores)
        return sets, probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The decoded (rows, labels) matrix of 0 and 1."""
        return self.predict_top_k(X, 1)[0][:, 0]

    @torch.no_grad()
    def _predict_proba(self, X: Any) -> np.ndarray:
        decoder = self._decoder()
        return decoder.marginals(self._features(decoder, X), X.shape[0]).clip(0, 1)

    def _learn_structure(
        self, X: Any, Y: np.ndarray, names: list[str], context: Context | None
    ) -> None:
        """Settle the DAG or the order that `_network` needs."""

    def _network(self) -> Network:
        raise NotImplementedError

    def _training(
        self, X: Any, Y: np.ndarray, device: torch.device, context: Context | None
    ) -> Training:
        """That of the final networks, after choosing what was left to `auto`."""
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        for_batches, *seeds = random.integers(2**62, size=1 + self.n_networks).tolist()
        is_open = self.epochs == "auto"
        epochs = MOST_EPOCHS if is_open else int(self.epochs)
        size = auto_batch_size(len(Y)) if self.batch_size == "auto" else int(self.batch_size)
        network = self._network().to(device)
        batches = Batches(network, X, Y, size, epochs, for_batches, weights_of(context))
        schedule = Schedule(epochs, self.learning_rate, self.weight_decay, self.schedule)
        options, start = candidates(self.dropout, self.sparsity), partial(self._start, batches)
        chosen, schedule = choose(start, batches, options, schedule, is_open, context)
        self.dropout_, self.sparsity_ = chosen.dropout, chosen.sparsity
        self.epochs_ = schedule.epochs
        return start([Trainee(seed, chosen, np.ones(len(Y), bool)) for seed in seeds], schedule)

    def _start(self, batches: Batches, trainees: Sequence[Trainee], schedule: Schedule) -> Training:
        shares = np.average(batches.Y, axis=0, weights=batches.sample_weight)
        network = self._network()
        priors = shares.clip(LEAST_PRIOR, 1 - LEAST_PRIOR) if self.prior_bias else None
        weights = [network.drawn(np.random.default_rng(t.seed), priors) for t in trainees]
        return Training(network.load(weights, batches.network.device), trainees, batches, schedule)

    def _rank(self, decoder: Decoder, X: Any, k: int) -> Ranked:
        self._check_decoder(decoder)  # it may be changed after the training
        x, n_rows = self._features(decoder, X), X.shape[0]
        width = k if self.decoder == "greedy" else max(k, self.beam_width)
        if self.decoder == "auto":
            return decoder.auto(x, n_rows, k, width, self.novelty_)
        if self.decoder in ("seen", "exact"):
            return getattr(decoder, self.decoder)(x, n_rows, k)
        return decoder.beam(x, n_rows, k, width)

    def _check_decoder(self, decoder: Decoder) -> None:
        check_parameters(self, "decoder", "beam_width")
        if self.decoder == "exact" and (obstacle := decoder.obstacle()):
            raise ValueError(
                f"decoder='exact' is out of reach: {obstacle}. Use 'seen', 'beam' or 'auto'."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_") and bool(self.weights_ or not len(self.varying_))

    def _decoder(self) -> Decoder:
        known = _PREPARED.get(self)
        if not (known and known[0] is self.weights_ and known[1] == self.device):
            network = self._network().load(self.weights_, torch.device(choose_device(self.device)))
            decoder = self._decoder_class(network, self.seen_sets_)
            known = _PREPARED[self] = self.weights_, self.device, decoder
        return known[2]

    def _features(self, decoder: Decoder, X: Any) -> Features:
        return Features.of(bounded(self.scaler_.transform(X)), decoder.network.device)
