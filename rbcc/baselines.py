"""Baselines that need no network: a logistic chain, a forest per label, and the majority."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state, gen_batches

from chainforest.core.context import Context, weights_of
from chainforest.core.weighting.thinning import tree_weights
from chainforest.portable.checks import quiet_checks
from chainforest.portable.logistic import logistic_regression
from chainforest.portable.parameters import POSITIVE, Constraints, constraints_of
from chainforest.portable.trees import Trees
from rbcc.base import MultiLabelClassifier, frequencies
from rbcc.scaling import FeatureScaler

LEAVES_AT_ONCE = 2**23


class LogisticChainClassifier(MultiLabelClassifier):
    """A greedy chain of logistic regressions, from the most frequent label to the rarest.

    Features are scaled to a range of 1 and `C` is the inverse of the penalty. As in scikit-learn's
    `ClassifierChain`, a label's probability is given the predictions for the labels before it.
    `robust` draws in far values and skewed columns before scaling.
    """

    robust = False  # for models that were saved before it existed
    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE],
        "robust": ["boolean"],
    }

    def __init__(self, C: float = 1.0, *, robust: bool = True) -> None:
        self.C = C
        self.robust = robust

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {"C": {"low": 0.03, "high": 300.0, "log": True}}

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self.scaler_ = FeatureScaler("range", self.robust).fit(X)
        X = self.scaler_.transform(X)
        self.chain_ = np.argsort(-frequencies(Y, context), kind="stable")
        n_features, n_labels = X.shape[1], Y.shape[1]
        if sparse.issparse(X):
            inputs = sparse.hstack([X, sparse.csr_array(Y[:, self.chain_])], format="csr")
        else:
            inputs = np.hstack([X, Y[:, self.chain_]])
        self.coef_ = np.zeros((n_labels, n_features + n_labels), np.float32)
        self.intercept_ = np.zeros(n_labels)
        for position, label in enumerate(self.chain_):
            known = n_features + position
            link = logistic_regression(self.C, max_iter=1000)
            link.fit(inputs[:, :known], Y[:, label], sample_weight=weights_of(context))
            self.coef_[position, :known], self.intercept_[position] = link.coef_, link.intercept_[0]

    def _predict_proba(self, X: Any) -> np.ndarray:
        of_features, of_labels = np.hsplit(self.coef_, [len(self.scaler_.columns)])
        logits = self.scaler_.transform(X) @ of_features.T.astype(float) + self.intercept_
        for position in range(1, len(self.chain_)):
            logits[:, position] += (logits[:, :position] > 0) @ of_labels[position, :position]
        return expit(logits)[:, np.argsort(self.chain_)]


@dataclass(eq=False, repr=False)
class ForestParameters:
    """Those of scikit-learn's forests that ours take."""

    n_estimators: int = 100
    _: KW_ONLY
    max_features: Any = "sqrt"
    min_samples_leaf: int = 1
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = constraints_of(
        RandomForestClassifier, "n_estimators", "max_features", "min_samples_leaf", "random_state"
    )

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {"max_features": ["sqrt", "log2", 0.1, 0.2, 0.4], "min_samples_leaf": [1, 2, 3, 5]}


class RelevanceForestClassifier(ForestParameters, MultiLabelClassifier):
    """Binary relevance: one random forest per label, with `RandomForestClassifier`'s parameters."""

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self.scaler_ = FeatureScaler("none").fit(X)
        X, weights = self.scaler_.transform(X), weights_of(context)
        with quiet_checks():
            self.trees_ = Trees.join([positive_shares(self._forest(X, y, weights)) for y in Y.T])

    def _forest(self, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Iterator[Any]:
        if weights is None:
            yield from RandomForestClassifier(**self.get_params()).fit(X, y)
            return
        X, rows = X.tocsc() if sparse.issparse(X) else X, np.arange(len(y))
        for seed in check_random_state(self.random_state).randint(2**31, size=self.n_estimators):
            drawn = tree_weights(rows, len(y), weights, True, np.random.default_rng(seed))
            yield DecisionTreeClassifier(
                max_features=self.max_features,
                min_samples_leaf=self.min_samples_leaf,
                random_state=seed,
            ).fit(X, y, drawn)

    def _predict_proba(self, X: Any) -> np.ndarray:
        X, parts = self.scaler_.transform(X), []
        for rows in gen_batches(X.shape[0], max(1, LEAVES_AT_ONCE // len(self.trees_.roots))):
            leaves = self.trees_.leaves(X[rows])
            by_label = np.split(self.trees_.values[leaves], len(self.varying_))
            # Tree by tree, so that a row's rounding does not depend on how many come with it.
            parts.append(np.column_stack([v.cumsum(axis=0)[-1] / len(v) for v in by_label]))
        return np.concatenate(parts)


def positive_shares(forest: Iterable[Any]) -> Trees:
    """A fitted forest on one label, with the share of ones as its trees' value."""
    trees = (estimator.tree_ for estimator in forest)
    return Trees.join([Trees.of(tree, tree.value[:, 0, 1]) for tree in trees])


class MajorityLabelSetClassifier(MultiLabelClassifier):
    """Predicts the most frequent label set, and each label's frequency as its probability."""

    _parameter_constraints: ClassVar[Constraints] = {}

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        sets, classes = np.unique(Y, axis=0, return_inverse=True)
        self.majority_ = sets[np.bincount(classes, weights_of(context)).argmax()]
        self.frequencies_ = frequencies(Y, context)

    def _predict(self, X: Any) -> np.ndarray:
        return np.tile(self.majority_, (X.shape[0], 1))

    def _predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(self.frequencies_, (X.shape[0], 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
