"""Regularisation and training length, chosen on held-out training rows.

Candidates and folds train as one batch, as far as memory allows. Each is judged by the mean of
log(1 + loss) over its held-out rows. The plain loss is ruled by a few rows that are confidently
wrong, and stops the training while subset accuracy is still rising.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import block_folds
from rbcc.batches import Batches
from rbcc.networks.base import Network
from rbcc.training import Regularisation, Schedule, Trainee, Training

# Dropout suits features that repeat each other, and sparsity a few that matter among many.
CANDIDATES = (
    Regularisation(0.25, 0.0),
    Regularisation(0.0, 0.05),
    Regularisation(0.0, 0.25),
    Regularisation(0.25, 0.1),
    Regularisation(0.6, 0.0),
    Regularisation(0.8, 0.0),
)
MOST_EPOCHS = 80
FEWEST_ROWS = 50
ENOUGH_HELD_OUT, MOST_HELD_OUT = 200, 4000
HEAT_EPOCHS, FINALISTS = 20, 2
JUDGED_EVERY, PATIENCE = 10, 20
# For the networks that train at once: each weight, and each hidden unit for each label of a batch.
MOST_BYTES, BYTES_PER_WEIGHT, BYTES_PER_UNIT = {"cpu": 2**27, "cuda": 2**31}, 20, 48

Start = Callable[[Sequence[Trainee], Schedule], Training]


def candidates(dropout: float | str, sparsity: float | str) -> list[Regularisation]:
    """Those that agree with the parameters. With a dropout given, `auto` is no sparsity."""
    if dropout != "auto":
        return [Regularisation(float(dropout), 0.0 if sparsity == "auto" else float(sparsity))]
    if sparsity == "auto":
        return list(CANDIDATES)
    return list(dict.fromkeys(replace(c, sparsity=float(sparsity)) for c in CANDIDATES))


def choose(
    start: Start,
    batches: Batches,
    options: list[Regularisation],
    schedule: Schedule,
    may_shorten: bool,
    context: Context | None = None,
) -> tuple[Regularisation, Schedule]:
    """A short heat ranks the options. If the length is open too, the best two run it in full."""
    if len(batches.Y) < FEWEST_ROWS and len(options) > 1:
        return replace(options[0], dropout=_dropout_by_shape(batches.X)), schedule
    if len(batches.Y) < FEWEST_ROWS or not (may_shorten or len(options) > 1):
        return options[0], schedule
    contest = _Contest(start, batches, schedule, context)
    if len(options) > 1:
        losses = contest.heat(options, min(HEAT_EPOCHS, math.ceil(schedule.epochs / 2)))
        options = [options[place] for place in losses.argsort(kind="stable")[:FINALISTS]]
    if not may_shorten:
        return options[0], schedule
    best, done = contest.final(options)
    return best, schedule.cut_to_match(done)


def _dropout_by_shape(X: Any) -> float:
    """A row with many features can spare half of them; one with a dozen words needs them all."""
    return min(float((X != 0).sum()) / X.shape[0] / 120, 0.6)


class _Contest:
    """One fold holds out a fifth of the rows. Where that is few, a second holds out another."""

    def __init__(
        self, start: Start, batches: Batches, schedule: Schedule, context: Context | None
    ) -> None:
        self.start, self.batches, self.schedule = start, batches, schedule
        n_rows, random = len(batches.Y), np.random.default_rng([batches.seed, 2])
        size, places = min(n_rows // 5, MOST_HELD_OUT), random.permutation(n_rows)
        folds = block_folds(places, size, 1 if size >= ENOUGH_HELD_OUT else 2, context)
        every_row, rows = np.arange(n_rows), np.unique(np.hstack([held for _, held in folds]))
        self.folds = [(int(random.integers(2**62)), np.isin(every_row, fit)) for fit, _ in folds]
        self.judged = batches.of(rows)
        self.held_out = np.column_stack([np.isin(rows, held) for _, held in folds])
        self.weights = weights_of(context, rows[self.held_out.nonzero()[0]])

    def heat(self, options: list[Regularisation], epochs: int) -> np.ndarray:
        at_once = max(1, self._room() // len(self.folds))
        groups = (options[first : first + at_once] for first in range(0, len(options), at_once))
        return np.concatenate([next(self._judged(group, epochs))[1] for group in groups])

    def final(self, options: list[Regularisation]) -> tuple[Regularisation, int]:
        """The best option, and after how many epochs it was at its best."""
        least, best, best_epochs = math.inf, options[0], self.schedule.epochs
        for done, losses in self._judged(options, JUDGED_EVERY):
            if losses.min() < least:
                least, best, best_epochs = losses.min(), options[losses.argmin()], done
            if done >= best_epochs + PATIENCE:
                break
        return best, best_epochs

    def _judged(
        self, options: list[Regularisation], every: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The epochs done, and each option's loss over the held-out rows of all its folds."""
        trainees = [Trainee(seed, option, rows) for option in options for seed, rows in self.folds]
        training = self.start(trainees, self.schedule)
        for done in training.run():
            if done % every == 0:
                training.loss_curves(done)  # raises if it has diverged
                by_fold = self._losses(training.network).reshape(
                    len(self.held_out), len(options), -1
                )
                held_out = by_fold.transpose(1, 0, 2)[:, self.held_out]
                yield done, np.average(held_out, axis=1, weights=self.weights)

    @torch.no_grad()
    def _losses(self, network: Network) -> np.ndarray:
        inputs = (batch.inputs() for batch in self.judged)
        parts = [network.losses(network.project(x), Y, plan) for x, Y, plan in inputs]
        return torch.cat(parts).log1p().cpu().numpy()

    def _room(self) -> int:
        """How many networks may train at once."""
        network = self.batches.network
        weights = sum(math.prod(weight.shape[1:]) for weight in network.parameters())
        units = self.batches.size * math.prod(network.output_weight.shape[1:])
        needed = BYTES_PER_WEIGHT * weights + BYTES_PER_UNIT * units
        return MOST_BYTES[network.device.type] // needed
