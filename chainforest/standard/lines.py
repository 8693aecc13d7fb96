"""Linear models as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

BEND = 0.7


@dataclass(frozen=True, eq=False)
class Lines:
    """`weights` is (columns, lines), which a sparse product takes without a copy.

    A regression's margins are its logits. An SVM's become logits through a rising curve of three
    straight pieces, with these `slopes`, and an offset for each line.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray | None = None
    offsets: np.ndarray | None = None

    def logits(self, X: Any) -> np.ndarray:
        margins = (X if sparse.issparse(X) else X.astype(float)) @ self.weights + self.intercepts
        return margins if self.slopes is None else pieces(margins) @ self.slopes + self.offsets


def pieces(margins: np.ndarray) -> np.ndarray:
    """The parts of each margin below, between and above the bends, along a new last axis.

    Under the squared hinge a margin m estimates 2p − 1, so the log odds steepen towards ±1.
    """
    middle = margins.clip(-BEND, BEND)
    return np.stack([np.minimum(margins - middle, 0), middle, np.maximum(margins - middle, 0)], -1)
