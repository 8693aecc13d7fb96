"""The operations that networks of one shape share.

Activations are (rows, networks, width) and weights (networks, inputs, outputs). With the rows
first, one index serves every network.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def to_index(positions: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(positions, dtype=torch.int64, device=device)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Each network's x @ weight + bias."""
    return _Linear.apply(x, weight, bias)


def product(x: Tensor, weight: Tensor, out: Tensor | None = None) -> Tensor:
    out = x.new_empty(*x.shape[:2], weight.shape[2]) if out is None else out
    torch.bmm(x.transpose(0, 1), weight, out=out.transpose(0, 1))
    return out


def weighted_sums(tables: Tensor, places: Tensor, starts: Tensor, factors: Tensor) -> Tensor:
    """A CSR matrix times each network's table, where the networks differ in the stored values.

    Here the networks come first, in `tables`, in `factors` and in the result. The tables may lie
    in memory by network or by row.
    """
    networks, width = torch.arange(len(tables), device=tables.device)[:, None], tables.shape[2]
    if tables.is_contiguous():
        rows = places.add(networks, alpha=tables.shape[1])
    else:
        tables, rows = tables.transpose(0, 1), networks.add(places, alpha=len(tables))
    starts = starts.add(networks, alpha=len(places))
    table, weights = tables.detach().reshape(-1, width), factors.flatten()
    sums = embedding_bag(
        rows.view(-1), table, starts.view(-1), mode="sum", per_sample_weights=weights
    )
    return sums.view(*starts.shape, width)


class Lookup:
    """Row i of the result is the sum of a table's rows `places[i]`.

    For training it also keeps the readers of each row of the table. The gradient is then a lookup
    too, which is quicker than torch's own and does not make a GPU wait.
    """

    def __init__(self, places: np.ndarray, table_rows: int, device: torch.device) -> None:
        flat, terms = places.ravel(), places.shape[1]
        self.places = to_index(flat, device)
        self.starts = torch.arange(0, flat.size, terms, device=device)
        if torch.is_grad_enabled():
            counts = np.bincount(flat, minlength=table_rows)
            self.readers = to_index(np.argsort(flat, kind="stable") // terms, device)
            self.reader_starts = to_index(counts.cumsum() - counts, device)

    def read(self, table: Tensor) -> Tensor:
        if len(self.places) == len(self.starts):
            return table.index_select(0, self.places)
        return _sums(table, self.places, self.starts)

    def spread(self, gradient: Tensor) -> Tensor:
        """The table's gradient, from the result's."""
        return _sums(gradient, self.readers, self.reader_starts)


def _sums(table: Tensor, places: Tensor, starts: Tensor) -> Tensor:
    sums = embedding_bag(places, table.detach().flatten(1), starts, mode="sum")
    return sums.view(-1, *table.shape[1:])


class _Linear(torch.autograd.Function):
    """`baddbmm` would put the networks first, and cost a copy on the way back."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight).add_(bias)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        of_x = product(outer, weight.mT) if ctx.needs_input_grad[0] else None
        return of_x, torch.bmm(x.permute(1, 2, 0), outer.transpose(0, 1)), outer.sum(dim=0)
