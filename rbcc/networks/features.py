"""Features on the device, dense or sparse, behind one interface."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from rbcc.networks.operations import linear, to_index, weighted_sums


class Features:
    """Dense rows. `values` holds the stored cells."""

    def __init__(self, X: Any, device: torch.device) -> None:
        self.values = torch.as_tensor(X, device=device)

    @staticmethod
    def of(X: Any, device: torch.device) -> "Features":
        return (SparseFeatures if sparse.issparse(X) else Features)(X, device)

    def project(self, weight: Tensor, bias: Tensor, kept: Tensor | None = None) -> Tensor:
        """Each network's x @ weight + bias. `kept` has its factor for each stored cell."""
        x = self.values.expand(len(weight), -1, -1)
        return linear((x if kept is None else x * kept.view(x.shape)).transpose(0, 1), weight, bias)


class SparseFeatures(Features):
    """CSR rows, and for training the same cells by column."""

    def __init__(self, X: Any, device: torch.device) -> None:
        super().__init__(X.data, device)
        self.columns, self.starts = to_index(X.indices, device), to_index(X.indptr[:-1], device)
        if torch.is_grad_enabled():
            order = np.argsort(X.indices, kind="stable")
            rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
            self.by_column = [to_index(v, device) for v in (order, rows[order], X.indices[order])]

    def project(self, weight: Tensor, bias: Tensor, kept: Tensor | None = None) -> Tensor:
        values = self.values.expand(len(weight), -1) if kept is None else self.values * kept
        return _SparseProduct.apply(weight, values, self) + bias


class _SparseProduct(torch.autograd.Function):
    """`embedding_bag`'s own backward pass sorts the cells in every step, and makes a GPU wait."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, values: Tensor, x: SparseFeatures) -> Tensor:
        ctx.x, ctx.values, ctx.n_columns = x, values, weight.shape[1]
        return weighted_sums(weight, x.columns, x.starts, values).transpose(0, 1).contiguous()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        order, rows, columns = ctx.x.by_column
        starts = torch.searchsorted(columns, torch.arange(ctx.n_columns, device=outer.device))
        values = ctx.values.index_select(1, order)
        return weighted_sums(outer.transpose(0, 1), rows, starts, values), None, None
