"""Features on the device, dense or sparse, behind one interface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag


@dataclass(frozen=True)
class Features:
    """Dense rows in `values`, or CSR rows if `columns` and `starts` are set."""

    values: Tensor
    columns: Tensor | None = None
    starts: Tensor | None = None

    @classmethod
    def of(cls, X: Any, device: torch.device) -> "Features":
        if not sparse.issparse(X):
            return cls(torch.as_tensor(X, device=device))
        columns, starts = (to_index(part, device) for part in (X.indices, X.indptr))
        return cls(torch.as_tensor(X.data, device=device), columns, starts)

    def take(self, rows: np.ndarray) -> "Features":
        index = to_index(rows, self.values.device)
        if self.columns is None or self.starts is None:
            return Features(self.values.index_select(0, index))
        lengths = self.starts[index + 1] - self.starts[index]
        starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        shifts = (self.starts[index] - starts[:-1]).repeat_interleave(lengths)
        cells = shifts + torch.arange(len(shifts), device=shifts.device)
        return Features(self.values[cells], self.columns[cells], starts)

    def with_dropout(self, rate: float, generator: torch.Generator) -> "Features":
        if not rate:
            return self
        noise = torch.rand(self.values.shape, generator=generator, device=self.values.device)
        kept = noise.ge_(rate).mul_(1 / (1 - rate))
        return Features(self.values * kept, self.columns, self.starts)

    def project(self, weight: Tensor, bias: Tensor) -> Tensor:
        """x @ weight + bias."""
        if self.columns is None:
            return torch.addmm(bias, self.values, weight)
        return bias + embedding_bag(
            self.columns,
            weight,
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


def to_index(positions: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(positions, dtype=torch.int64, device=device)
