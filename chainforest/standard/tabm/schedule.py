"""How long and how fast a network learns."""

from dataclasses import dataclass

import numpy as np

WARM_UP = 10  # steps
COOLING = 1 / 3  # of the steps
FEWEST_STEPS, MOST_STEPS = 12, 200  # between two checks of the held-out loss
PATIENCE, PATIENT_SHARE = 3, 0.25  # checks, and a share of the steps so far, without a gain
SMALLEST_BATCH, LARGEST_BATCH = 32, 128
USUAL_INPUTS, USUAL_MEMBERS = 200, 8


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    between_checks: int
    learning_rate: float
    weight_decay: float
    dropout: float

    def rate_at(self, step: int) -> float:
        """`step` counts from 1."""
        left = 1 - (step - 1) / self.steps
        return self.learning_rate * min(step / min(WARM_UP, self.steps), 1, left / COOLING)

    def checks(self) -> list[int]:
        return [*range(self.between_checks, self.steps, self.between_checks), self.steps]

    def gives_up(self, step: int, last_gain: int) -> bool:
        return step - last_gain > PATIENT_SHARE * last_gain + PATIENCE * self.between_checks


def pace(n_rows: int) -> tuple[int, int]:
    """The rows of a batch, and the steps between two checks: about half a pass over the rows."""
    batch = int(np.clip(n_rows // 16, SMALLEST_BATCH, LARGEST_BATCH))
    return batch, int(np.clip(n_rows // batch // 2, FEWEST_STEPS, MOST_STEPS))


def most_steps(n_rows: int, n_inputs: float, n_members: int) -> int:
    """Wide rows get fewer. Whoever can afford more members can afford more steps too."""
    steps = (700 + min(n_rows, 500_000) / 10) * max(n_members / USUAL_MEMBERS, 1)
    return int(steps / np.sqrt(np.clip(n_inputs / USUAL_INPUTS, 1, 10)))


def usual_rate(n_rows: int, n_inputs: float, hidden_size: int) -> float:
    """Lower for small batches, which are noisy, and for wide layers, whose weights are small."""
    share = pace(n_rows)[0] / LARGEST_BATCH / max(n_inputs / USUAL_INPUTS, 1)
    return float(0.01 * np.sqrt(share) / max(hidden_size / 64, 1) ** 0.75)
