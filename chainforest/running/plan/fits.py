"""The unit of costly work: a method with its parameters, on some rows. Its key holds no metric."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chainforest.core.context import Context, with_weights
from chainforest.core.fit_arguments import context_parameter
from chainforest.core.target import Target
from chainforest.data import Dataset
from chainforest.data.columns.encoding.encoder import ENCODING_REVISION, is_plain, may_get_shares
from chainforest.data.raw_table import raw_table
from chainforest.data.splitter import Splitter
from chainforest.running.estimators.contenders import Contender
from chainforest.running.estimators.identity import content_key, to_json
from rbcc.structure import DagRequest

DAG_REVISION = 1


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows of a data set to learn from, and rows to predict."""

    data: Dataset
    train: np.ndarray
    held: np.ndarray
    splitter: Splitter | None = None  # of all the data set's rows

    @cached_property
    def context(self) -> Context | None:
        context = self.splitter.within(self.train).context if self.splitter else None
        weights = self.data.weights
        return with_weights(context, None if weights is None else weights[self.train])

    @cached_property
    def training_key(self) -> str:
        data = self.data
        encoding = [] if is_plain(data.features, data.X, self.train) else [ENCODING_REVISION]
        shares = ["shares", self.context_key] if may_get_shares(data.features) else []
        return content_key(data.fingerprint, _digest(self.train), *encoding, *shares)

    @cached_property
    def key(self) -> str:
        return content_key(self.training_key, _digest(self.held))

    def key_for(self, contender: Contender) -> str:
        """With the context, where that changes what the method learns."""
        is_generated = contender.form == "generated"
        is_used = self.context and (is_generated or context_parameter(contender.estimator))
        key = content_key(self.key, self.context_key) if is_used else self.key
        return content_key(key, raw_table(self.data).digest) if contender.takes_raw else key

    @cached_property
    def context_key(self) -> str | None:
        return self.context.digest if self.context else None

    @property
    def target(self) -> Target:
        return Target(self.data.labels, self.data.kind == "multi-label")

    def dag_key(self, request: DagRequest) -> str:
        is_used = self.context and request.residual in ("probability", "error")
        context = [self.context_key] if is_used else []
        return content_key(self.training_key, vars(request), DAG_REVISION, *context)


@dataclass(frozen=True, eq=False)
class Fit:
    """A final fit, an inner fold or a trial. `params` are those that a search chose or tries.

    `identity` is the contender's. A fit with `checkpoints` also predicts in mid-training.
    """

    contender: Contender
    identity: list[Any]
    params: Mapping[str, Any]
    rows: Partition
    seed: int
    checkpoints: tuple[float, ...] = ()

    @cached_property
    def key(self) -> str:
        """A parameter at its default is left out, so a search's defaults are the untuned fit."""
        defaults = self.contender.defaults() if self.params else {}
        changed = {
            name: value
            for name, value in self.params.items()
            # A seed's default gives way to the split's seed, and a chosen one does not.
            if name.endswith("random_state")
            or name not in defaults
            or to_json(value) != to_json(defaults[name])
        }
        rows = self.rows.key_for(self.contender)
        return content_key(rows, self.identity, self.seed, changed, self.checkpoints)

    def estimator(self) -> Any:
        return self.contender.build(self.seed, self.params)


def _digest(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
