"""The two estimators, with a size that suits the data and the device."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import logit

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import is_representative, validation_folds
from chainforest.devices import choose_device
from chainforest.portable.parameters import BELOW_ONE, COUNT, NOT_NEGATIVE, POSITIVE, Constraints
from chainforest.standard.frame_classifiers import (
    FrameClassifier,
    MultiLabelFrameClassifier,
    TakesCategories,
)
from chainforest.standard.search import seed_of
from chainforest.standard.tabm.inputs import Inputs
from chainforest.standard.tabm.network import Network, Size
from chainforest.standard.tabm.schedule import Schedule, most_steps, pace, usual_rate

if TYPE_CHECKING:
    from chainforest.standard.tabm.training import Training

FULL_SIZE = 32, 512  # members, and units
WIDER_FROM = 10_000  # rows, on a CPU
THREE_NETWORKS_BELOW, TWO_NETWORKS_BELOW = 1500, 40_000  # rows
MOST_HELD_ROWS = 4000
LEAST_GAIN, LEAST_FALL = 1e-3, 2e-4  # of the held-out loss: a share of it, and for each row


@dataclass(eq=False, repr=False)
class _TabM(TakesCategories):
    n_members: int | None = None
    _: KW_ONLY
    hidden_size: int | None = None
    full_size: bool | None = None
    n_layers: int = 2
    n_bins: int = 16
    dropout: float = 0.1
    learning_rate: float | None = None
    weight_decay: float = 0.05
    max_steps: int | None = None
    n_networks: int | None = None
    text: bool | None = None
    device: str = "auto"
    random_state: Any = 0

    uses_context = True
    _parameter_constraints: ClassVar[Constraints] = {
        "n_members": [COUNT, None],
        "hidden_size": [COUNT, None],
        "full_size": ["boolean", None],
        "n_layers": [COUNT],
        "n_bins": [COUNT],
        "dropout": [BELOW_ONE],
        "learning_rate": [POSITIVE, None],
        "weight_decay": [NOT_NEGATIVE],
        "max_steps": [COUNT, None],
        "n_networks": [COUNT, None],
        "text": ["boolean", None],
        "device": [str],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "n_layers": [1, 2, 3],
            "n_bins": [2, 8, 16, 48],
            "dropout": {"low": 0.0, "high": 0.5},
            "learning_rate": {"low": 1e-3, "high": 0.03, "log": True},
            "weight_decay": {"low": 1e-3, "high": 0.5, "log": True},
        }

    def _size(self, n_rows: int, device: str) -> Size:
        """All that the device decides."""
        small = 8, 64 if n_rows < WIDER_FROM else 128
        is_full = device != "cpu" if self.full_size is None else self.full_size
        n_members, hidden_size = FULL_SIZE if is_full else small
        return Size(self.n_members or n_members, self.hidden_size or hidden_size, self.n_layers)

    def _learn(self, X: Any, y: np.ndarray, targets: np.ndarray, context: Context | None) -> None:
        """Folds are stratified by `y`. `targets` are class numbers, or a matrix of 0 and 1."""
        from chainforest.standard.tabm.training import Table, Training  # it imports torch

        device, seed = choose_device(self.device, strict=True), seed_of(self.random_state)
        n_rows, size = len(y), self._size(len(y), device)
        self.n_members_, self.hidden_size_ = size.n_members, size.hidden_size
        self.inputs_ = Inputs.learn(X, self.columns_.coded, self.n_bins, self.text)
        rows, every_row = self.inputs_.transform(X), np.arange(n_rows)
        table = Table(self.inputs_, rows, targets, device, context)

        count = self.n_networks or 1 + (n_rows < TWO_NETWORKS_BELOW) + (
            n_rows < THREE_NETWORKS_BELOW
        )
        parts = max(count, 8, n_rows // MOST_HELD_ROWS)
        folds = validation_folds(y, parts, count * n_rows / parts, seed, context)[:count]
        folds = folds or [(every_row, every_row)]
        weights = weights_of(context)
        if targets.ndim == 1:
            priors = np.log(np.bincount(y, weights))
        else:
            priors = logit(np.average(targets, axis=0, weights=weights))
        starts = [Network.drawn(size, self.inputs_, rows, priors, seed + n) for n in range(count)]
        schedule = Schedule(
            self.max_steps or most_steps(n_rows, starts[0].n_inputs, size.n_members),
            *pace(n_rows),
            self.learning_rate or usual_rate(n_rows, starts[0].n_inputs, size.hidden_size),
            self.weight_decay,
            self.dropout,
        )

        def training(place: int, train: np.ndarray) -> Training:
            return Training(table, starts[place], train, schedule, seed + place)

        watched = [(training(place, train), held) for place, (train, held) in enumerate(folds)]
        self.networks_, self.n_steps_ = _stopped_early(watched, schedule, weights)
        if not is_representative(y, folds, context):
            for place in range(len(folds)):
                (whole := training(place, every_row)).run_to(self.n_steps_)
                self.networks_[place] = whole.network()

    def _mean(self, X: Any, is_exclusive: bool = False) -> np.ndarray:
        rows = self.inputs_.transform(X)
        found = [net.predict_proba(self.inputs_, rows, is_exclusive) for net in self.networks_]
        return np.mean(found, axis=0)


def _stopped_early(
    watched: list[tuple["Training", np.ndarray]], schedule: Schedule, weights: np.ndarray | None
) -> tuple[list[Network], int]:
    """Train in step. The networks at their least summed loss on held-out rows, and its step."""
    least, mark, marked, best = np.inf, np.inf, 0, None
    total = sum(len(held) if weights is None else weights[held].sum() for _, held in watched)
    for step in schedule.checks():
        for training, _ in watched:
            training.run_to(step)
        loss = sum(t.held_loss(held) for t, held in watched) / total
        if loss < least or best is None:
            least, best = loss, ([training.network() for training, _ in watched], step)
        if loss < min(mark * (1 - LEAST_GAIN), mark - LEAST_FALL):
            mark, marked = loss, step
        elif schedule.gives_up(step, marked):
            break
    assert best is not None
    return best


class TabMClassifier(_TabM, FrameClassifier):
    """`n_members` networks of `n_layers` layers of `hidden_size` units, which share those layers.

    Each quantity is embedded by a piecewise-linear function of `n_bins` bins, and each category by
    a vector. `X` may be sparse, or have gaps and `category` columns.
    `text` is as in `ColumnScaler`.

    AdamW trains it for at most `max_steps` batches. What is kept is a running mean of the weights,
    at its least log loss on held-out training rows. `n_networks`, each with other rows held out,
    stop together and are averaged. In time order the held-out rows only find how long to train,
    and all rows are then learned.

    Parameters left as None follow the data. With `full_size`, the default on a GPU, `n_members` and
    `hidden_size` are 32 and 512. Otherwise they are 8 and 64, or 128 from 10,000 rows. Those that
    were used are `n_members_` and `hidden_size_`. Predicting needs neither a GPU nor torch.
    """

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        self._learn(X, y, y if len(self.classes_) > 2 else y[:, None], context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        if len(self.classes_) > 2:
            return self._mean(X, is_exclusive=True)
        return self._mean(X) * [-1, 1] + [1, 0]


class MultiLabelTabMClassifier(_TabM, MultiLabelFrameClassifier):
    """As `TabMClassifier`, with one output for each label. The labels share all else."""

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self._learn(X, np.zeros(len(Y), np.intp), Y, context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self._mean(self.columns_.transform(X))
