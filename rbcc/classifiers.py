"""RBCC and the paper's five baselines. They differ in their network alone."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from chainforest.core.context import Context
from chainforest.portable.parameters import COUNT_OR_ZERO, Constraints, StrOptions
from rbcc.base import frequencies
from rbcc.decoding.decoders import ChainDecoder, DagDecoder
from rbcc.decoding.order_free import OrderFreeDecoder
from rbcc.graph import LabelDag, check_edges
from rbcc.networks.base import Network
from rbcc.networks.bayesian import BayesianNetwork
from rbcc.networks.chains import ChainNetwork, OrderFreeNetwork
from rbcc.networks.feedforward import FeedForwardNetwork, matched_units
from rbcc.neural import NeuralClassifier
from rbcc.structure import LEARNERS, DagRequest
from rbcc.structure.residuals import RESIDUALS


@dataclass(eq=False, repr=False)
class DagClassifier(NeuralClassifier):
    """A neural classifier built on a DAG of the labels.

    Parameters
    ----------
    dag : `hill-climb`, `pc` or `chow-liu`, or (parent, child) pairs of label columns. Label names
        work too if `y` is a data frame.
    residual, max_parents : For learning the DAG; see `rbcc.learn_dag`.

    The other parameters are those of `rbcc.neural.NeuralClassifier`.

    Attributes
    ----------
    dag_ : The DAG in use, as (parent, child) pairs of columns.
    """

    dag: Any = "hill-climb"
    _: KW_ONLY
    residual: str = "labels"
    max_parents: int = 4

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralClassifier._parameter_constraints,
        "dag": [StrOptions(set(LEARNERS)), "array-like", set],
        "residual": [StrOptions(set(RESIDUALS))],
        "max_parents": [COUNT_OR_ZERO],
    }

    @classmethod
    def paper(cls, dag: Any = "hill-climb", **changes: Any) -> Self:
        """The estimator with the settings of Gerych et al. (2021), except for `changes`."""
        return super().paper(**{"dag": dag, "residual": "error-halves", **changes})

    def search_space(self) -> dict[str, Any]:
        return {**super().search_space(), "dag": list(LEARNERS)}

    def dag_request(self) -> DagRequest | None:
        """What `fit` would learn, for a caller that shares DAGs and sets `dag` to the result."""
        if not isinstance(self.dag, str):
            return None
        return DagRequest(self.dag, self.residual, self.max_parents)

    def _learn_structure(
        self, X: Any, Y: np.ndarray, names: list[str], context: Context | None
    ) -> None:
        if request := self.dag_request():
            edges = request.learn(X, Y, context) if Y.shape[1] else []
            self.dag_ = [(int(self.varying_[p]), int(self.varying_[c])) for p, c in edges]
        else:
            self.dag_ = check_edges(self.dag, len(self.classes_), names)

    def _varying_dag(self) -> LabelDag:
        return LabelDag.from_edges(self.dag_, len(self.classes_)).among(self.varying_)


class RBCCClassifier(DagClassifier):
    """Recurrent Bayesian Classifier Chain (Gerych et al., NeurIPS 2021).

    P(y | x) = ∏ₖ P(yₖ | parents(yₖ), x), where one recurrent network reads each label's parents.
    See `rbcc.classifiers.DagClassifier` and `rbcc.neural.NeuralClassifier` for the parameters.
    """

    _decoder_class = DagDecoder

    def _network(self) -> Network:
        n_features = len(self.scaler_.columns)
        return BayesianNetwork(n_features, self._varying_dag(), self.cell, self.hidden_size)


class TSRCCClassifier(DagClassifier):
    """A recurrent classifier chain in a topological order of the label DAG."""

    _decoder_class = ChainDecoder

    def _network(self) -> Network:
        order = self._varying_dag().order()
        return ChainNetwork(len(self.scaler_.columns), order, self.cell, self.hidden_size)


class BCCClassifier(DagClassifier):
    """Bayesian classifier chain: a feed-forward network per label, on x and the label's parents.

    Together they have about as many parameters as RBCC with the same `cell` and `hidden_size`.
    """

    _decoder_class = DagDecoder

    def _network(self) -> Network:
        return _feed_forward(self, self._varying_dag())


class RCCClassifier(NeuralClassifier):
    """A recurrent classifier chain from the most frequent label to the rarest."""

    _decoder_class = ChainDecoder

    def _learn_structure(
        self, X: Any, Y: np.ndarray, names: list[str], context: Context | None
    ) -> None:
        self.chain_ = np.argsort(-frequencies(Y, context), kind="stable")

    def _network(self) -> Network:
        n_features = len(self.scaler_.columns)
        return ChainNetwork(n_features, self.chain_.tolist(), self.cell, self.hidden_size)


class OFRCCClassifier(NeuralClassifier):
    """An order-free recurrent chain: it emits the positive labels, surest first, then stops."""

    _decoder_class = OrderFreeDecoder

    def _network(self) -> Network:
        n_features, n_labels = len(self.scaler_.columns), len(self.varying_)
        return OrderFreeNetwork(n_features, n_labels, self.cell, self.hidden_size)


class BDClassifier(NeuralClassifier):
    """Binary decomposition: a feed-forward network per label, on x alone.

    Together they have about as many parameters as RBCC with the same `cell` and `hidden_size`.
    """

    _decoder_class = DagDecoder

    def _network(self) -> Network:
        return _feed_forward(self, LabelDag.from_edges([], len(self.varying_)))


def _feed_forward(estimator: NeuralClassifier, dag: LabelDag) -> Network:
    n_features = len(estimator.scaler_.columns)
    units = matched_units(n_features, len(dag.parents), estimator.cell, estimator.hidden_size)
    return FeedForwardNetwork(n_features, dag, units)
