"""All that a fit leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chainforest.core.outputs import Outputs


@dataclass(frozen=True, eq=False)
class Layers:
    """A cascade's chosen depth, its layers' validation accuracy, and (rows, layers) classes."""

    depth: int
    accuracies: list[float]
    decisions: np.ndarray


@dataclass(frozen=True, eq=False)
class Prediction(Outputs):
    """A fit's outputs, before any decision rule, with its times and what else the method gave.

    A trial that may be stopped also has those of its `earlier` checkpoints; one that was `stopped`
    has only those. `origin` says where and with what the fit was made.
    """

    layers: Layers | None = None
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    note: str | None = None
    earlier: tuple["Prediction", ...] = ()
    stopped: bool = False
    origin: Mapping[str, Any] = field(default_factory=dict)
