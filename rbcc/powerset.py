"""Label powerset: each label set seen in training is one class."""

import warnings
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils._param_validation import Interval

from chainforest.portable.checks import quiet_checks
from chainforest.portable.svm import Duels, rbf_kernel, support_vectors
from chainforest.portable.trees import Trees
from rbcc.base import chunk_of
from rbcc.scaling import FeatureScaler
from rbcc.seen_sets import SeenSetsClassifier

SCORES_AT_ONCE = 2**22


class PowersetClassifier(SeenSetsClassifier):
    """A classifier whose classes are the seen sets."""

    def set_probabilities(self, X: Any) -> np.ndarray:
        """(rows, sets) probabilities of `seen_sets_`, whose columns are the labels that vary."""
        return self._set_probabilities(chunk_of(self._check_features(X), slice(None)))

    def _fit(self, X: Any, Y: np.ndarray) -> None:
        self.seen_sets_, classes = np.unique(Y, axis=0, return_inverse=True)
        with warnings.catch_warnings(), quiet_checks():
            warnings.filterwarnings("ignore", "The number of unique classes")
            self._fit_classes(X, classes)

    def _fit_classes(self, X: Any, classes: np.ndarray) -> None:
        raise NotImplementedError


class PowersetTreesClassifier(PowersetClassifier):
    """Label powerset with extra trees. The parameters are `ExtraTreesClassifier`'s.

    scikit-learn keeps a count for every class at every node, which is gigabytes for thousands of
    label sets. So each tree is cut down to its splits and the non-zero counts of its leaves.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        name: ExtraTreesClassifier._parameter_constraints[name]
        for name in ("n_estimators", "max_features", "min_samples_leaf", "random_state")
    }

    def __init__(
        self,
        n_estimators: int = 300,
        *,
        max_features: Any = "sqrt",
        min_samples_leaf: int = 1,
        random_state: Any = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {"max_features": ["sqrt", "log2", 0.1, 0.2, 0.4], "min_samples_leaf": [1, 2, 3, 5]}

    def _fit_classes(self, X: Any, classes: np.ndarray) -> None:
        self.scaler_ = FeatureScaler("none").fit(X)
        X, random = self.scaler_.transform(X), check_random_state(self.random_state)
        X = X.tocsc() if sparse.issparse(X) else X
        trees = []
        for seed in random.randint(2**31 - 1, size=self.n_estimators):
            tree = ExtraTreeClassifier(
                max_features=self.max_features,
                min_samples_leaf=self.min_samples_leaf,
                random_state=seed,
            ).fit(X, classes)
            is_leaf = tree.tree_.children_left < 0
            nodes, sets = np.nonzero(tree.tree_.value[:, 0] * is_leaf[:, None])
            shares = tree.tree_.value[nodes, 0, sets]
            shape = (len(is_leaf), len(self.seen_sets_))
            trees.append(Trees.of(tree.tree_, sparse.csr_array((shares, (nodes, sets)), shape)))
        self.trees_ = Trees.join(trees)

    def _set_probabilities(self, X: Any) -> np.ndarray:
        reached = self.trees_.leaves(self.scaler_.transform(X)).T
        n_trees, shares = reached.shape[1], self.trees_.values
        votes = sparse.csr_array(
            (np.ones(reached.size), reached.ravel(), np.arange(0, reached.size + 1, n_trees)),
            shape=(len(reached), shares.shape[0]),
        )
        return (votes @ shares).toarray() / n_trees


class PowersetSVMClassifier(PowersetClassifier):
    """Label powerset with an RBF support vector machine on standardised features.

    `C` is `SVC`'s; gamma is `gamma_factor` over the features' total variance. Probabilities are
    a softmax of the one-against-one vote counts: they rank well, but are not calibrated.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "C": [Interval(Real, 0, None, closed="neither")],
        "gamma_factor": [Interval(Real, 0, None, closed="neither")],
    }

    def __init__(self, C: float = 10.0, *, gamma_factor: float = 1.0) -> None:
        self.C = C
        self.gamma_factor = gamma_factor

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "C": {"low": 0.3, "high": 300.0, "log": True},
            "gamma_factor": {"low": 0.03, "high": 4.0, "log": True},
        }

    def _fit_classes(self, X: Any, classes: np.ndarray) -> None:
        self.scaler_ = FeatureScaler("deviation").fit(X)
        X = self.scaler_.transform(X)
        variance = float((X * X).sum() / X.shape[0] - (X.mean(axis=0) ** 2).sum())
        self.gamma_ = self.gamma_factor / max(variance, 1e-12)
        svm = SVC(C=self.C, gamma=self.gamma_).fit(X, classes)
        self.duels_, self.support_vectors_ = Duels.of(svm), support_vectors(svm)

    def _set_probabilities(self, X: Any) -> np.ndarray:
        X, n_sets = self.scaler_.transform(X), len(self.seen_sets_)
        first, second = np.triu_indices(n_sets, k=1)
        votes = np.empty((X.shape[0], n_sets))
        widest = max(self.duels_.weights.shape)
        for rows in gen_batches(X.shape[0], max(1, SCORES_AT_ONCE // widest)):
            margins = self.duels_.margins(rbf_kernel(X[rows], self.support_vectors_, self.gamma_))
            for row, duels in enumerate(margins, rows.start):
                wins = np.bincount(np.where(duels > 0, first, second), minlength=n_sets)
                lead = np.bincount(first, duels, n_sets) - np.bincount(second, duels, n_sets)
                # The lead stays below half a vote, so it only orders sets with equal votes.
                votes[row] = wins + lead / (2 * (np.abs(lead) + n_sets))
        return softmax(votes, axis=1)
