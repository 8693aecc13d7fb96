"""Meta-learners that are networks on standardised vote features: the MLP and the CNN."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from sklearn.utils import gen_batches
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from chainforest.devices import choose_device
from stacking.features import VoteFeatures

CHANNELS = 16
DENSE_UNITS = 64
BATCH_ROWS = 64
WEIGHT_DECAY = 0.01
LABEL_SMOOTHING = 0.2  # in-sample votes separate the classes, and plain cross-entropy overfits them
CELLS_AT_ONCE = 2**22
MOST_CACHED_CELLS = 2**28  # above this, each batch's features are computed as it comes
STEADY_FAN_IN = 512


@dataclass
class NeuralLearner:
    """The weights are kept as NumPy arrays, so a model from a GPU loads anywhere."""

    kind: str
    features: VoteFeatures
    epochs: int
    learning_rate: float
    device: str
    seed: int
    weights: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def bytes_needed(self, n_rows: int, n_classes: int, n_trees: int) -> float:
        cells = self._cells(n_classes, n_trees)
        weights = sum(map(Tensor.numel, self._network(n_classes, n_trees).parameters()))
        cached = n_rows * cells if n_rows * cells <= MOST_CACHED_CELLS else 0
        return 4 * (cached + 4 * weights + 6 * BATCH_ROWS * cells)

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None) -> None:
        device = torch.device(choose_device(self.device, strict=True))
        generator = torch.Generator().manual_seed(self.seed)
        self.shape = votes.shape[1:]
        batch_of = self._training_batches(votes, device)
        network = self._network(*self.shape).to_empty(device="cpu")
        groups = []
        for layer in network:
            if isinstance(layer, nn.Linear | nn.Conv2d):
                fan_in = layer.weight[0].numel()
                for weight in layer.parameters():
                    nn.init.uniform_(weight, -(fan_in**-0.5), fan_in**-0.5, generator=generator)
                # Adam moves all of a unit's weights at once. On thousands of correlated entries a
                # full step kills the unit, so wide layers take smaller ones.
                rate = self.learning_rate * min(1.0, math.sqrt(STEADY_FAN_IN / fan_in))
                groups.append({"params": list(layer.to(device).parameters()), "lr": rate})
        optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        steps = self.epochs * math.ceil(len(y) / BATCH_ROWS)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        loss = _loss(y, sample_weight, device)
        with torch.enable_grad():
            for _ in range(self.epochs):
                for rows in torch.randperm(len(y), generator=generator).split(BATCH_ROWS):
                    optimiser.zero_grad()
                    loss(network(batch_of(rows)), rows).backward()
                    optimiser.step()
                    schedule.step()
        self.weights = {name: w.cpu().numpy() for name, w in network.state_dict().items()}

    def predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        device, network = choose_device(self.device), self._network(*self.shape)
        tensors = {name: torch.tensor(w, device=device) for name, w in self.weights.items()}
        network.load_state_dict(tensors, assign=True)

        @torch.no_grad()
        def probabilities(votes: np.ndarray) -> np.ndarray:
            blocks = (self._standardised(self._raw(votes[rows])) for rows in self._blocks(votes))
            logits = torch.cat([network(self._as_input(block.to(device))) for block in blocks])
            return logits.double().softmax(dim=1).cpu().numpy()

        return probabilities

    def _training_batches(
        self, votes: np.ndarray, device: torch.device
    ) -> Callable[[Tensor], Tensor]:
        """Measure each entry's mean and deviation, and return the source of input batches."""
        cells = self._cells(*self.shape)
        keep = len(votes) * cells <= MOST_CACHED_CELLS
        cache = np.empty((len(votes) if keep else 0, cells), np.float32)
        sums, squares = np.zeros(cells), np.zeros(cells)
        for rows in self._blocks(votes):
            block = self._raw(votes[rows])
            sums += block.sum(axis=0, dtype=np.float64)
            squares += np.square(block).sum(axis=0, dtype=np.float64)
            if keep:
                cache[rows] = block
        mean = sums / len(votes)
        deviation = np.sqrt(np.maximum(squares / len(votes) - mean**2, 0))
        self.mean = mean.astype(np.float32)
        # An entry that hardly varies in training must not become huge on a new row.
        self.deviation = np.maximum(deviation, 0.1 * deviation.mean() + 1e-6).astype(np.float32)
        if keep:
            cached = self._standardised(cache).to(device)
            return lambda rows: self._as_input(cached.index_select(0, rows.to(device)))
        return lambda rows: self._as_input(
            self._standardised(self._raw(votes[rows.numpy()])).to(device)
        )

    def _raw(self, votes: np.ndarray) -> np.ndarray:
        """(rows, cells). The CNN's cells have the class last, the layout that convolves fastest."""
        if self.kind == "mlp":
            return self.features.vectors(votes)
        return self.features.matrices(votes).transpose(0, 2, 3, 1).reshape(len(votes), -1)

    def _standardised(self, raw: np.ndarray) -> Tensor:
        raw -= self.mean
        raw /= self.deviation
        return torch.from_numpy(raw)

    def _as_input(self, cells: Tensor) -> Tensor:
        n_classes, n_trees = self.shape
        if self.kind == "mlp":
            return cells
        return cells.view(-1, n_trees, n_trees, n_classes).permute(0, 3, 1, 2)

    def _cells(self, n_classes: int, n_trees: int) -> int:
        if self.kind == "mlp":
            return self.features.width(n_classes, n_trees)
        return n_classes * n_trees**2

    def _blocks(self, votes: np.ndarray) -> list[slice]:
        return list(gen_batches(len(votes), max(1, CELLS_AT_ONCE // self._cells(*self.shape))))

    def _network(self, n_classes: int, n_trees: int) -> nn.Sequential:
        """Without weights, so that making it draws nothing from torch's global generator."""
        with torch.device("meta"):
            if self.kind == "mlp":
                front, width = [], self._cells(n_classes, n_trees)
            else:
                front = [
                    nn.Conv2d(n_classes, CHANNELS, 3, stride=2, padding=1),
                    nn.ReLU(inplace=True),
                    nn.Conv2d(CHANNELS, CHANNELS, 3, stride=2, padding=1),
                    nn.ReLU(inplace=True),
                    nn.Flatten(),
                ]
                width = CHANNELS * math.ceil(n_trees / 4) ** 2
            head = [nn.Linear(width, DENSE_UNITS), nn.ReLU(), nn.Linear(DENSE_UNITS, n_classes)]
            return nn.Sequential(*front, *head)


def _loss(
    y: np.ndarray, sample_weight: np.ndarray | None, device: torch.device
) -> Callable[[Tensor, Tensor], Tensor]:
    """Of a batch, from its logits and its rows."""
    targets = torch.tensor(y, dtype=torch.int64, device=device)
    smoothed = partial(cross_entropy, label_smoothing=LABEL_SMOOTHING)
    if sample_weight is None:
        return lambda logits, rows: smoothed(logits, targets[rows])
    weights = torch.tensor(sample_weight, dtype=torch.float32, device=device)
    return lambda logits, rows: (
        smoothed(logits, targets[rows], reduction="none") * weights[rows]
    ).mean()
