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
from sklearn.tree._tree import Tree
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils._param_validation import Interval

from rbcc.base import MultiLabelClassifier, chunk_of
from rbcc.scaling import FeatureScaler

SCORES_AT_ONCE = 2**22


class PowersetClassifier(MultiLabelClassifier):
    """Predicts the best seen set. A label's probability is the sum over the sets that hold it."""

    def set_probabilities(self, X: Any) -> np.ndarray:
        """(rows, sets) probabilities of `seen_sets_`, whose columns are the labels that vary."""
        return self._set_probabilities(chunk_of(self._check_features(X), slice(None)))

    def _fit(self, X: Any, Y: np.ndarray) -> None:
        self.seen_sets_, classes = np.unique(Y, axis=0, return_inverse=True)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            self._fit_classes(X, classes)

    def _fit_classes(self, X: Any, classes: np.ndarray) -> None:
        raise NotImplementedError

    def _set_probabilities(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        return self.seen_sets_[self._set_probabilities(X).argmax(axis=1)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return (self._set_probabilities(X) @ self.seen_sets_).clip(0, 1)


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
        self.trees_, leaves = [], []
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
            leaves.append(sparse.csr_array((shares, (nodes, sets)), shape=shape))
            self.trees_.append(_splits_only(tree.tree_))
        self.leaves_ = sparse.vstack(leaves, format="csr")

    def _set_probabilities(self, X: Any) -> np.ndarray:
        X = self.scaler_.transform(X)
        firsts = np.cumsum([0, *(tree.node_count for tree in self.trees_[:-1])])
        reached = np.column_stack([tree.apply(X) for tree in self.trees_]) + firsts
        votes = sparse.csr_array(
            (np.ones(reached.size), reached.ravel(), np.arange(0, reached.size + 1, len(firsts))),
            shape=(len(reached), self.leaves_.shape[0]),
        )
        return (votes @ self.leaves_).toarray() / len(firsts)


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
        gamma = self.gamma_factor / max(variance, 1e-12)
        self.svm_ = SVC(C=self.C, gamma=gamma, decision_function_shape="ovo").fit(X, classes)

    def _set_probabilities(self, X: Any) -> np.ndarray:
        X, n_sets = self.scaler_.transform(X), len(self.seen_sets_)
        first, second = np.triu_indices(n_sets, k=1)
        votes = np.empty((X.shape[0], n_sets))
        for rows in gen_batches(X.shape[0], max(1, SCORES_AT_ONCE // len(first))):
            margins = self.svm_.decision_function(X[rows])
            margins = -margins[:, None] if n_sets == 2 else margins
            for row, duels in enumerate(margins, rows.start):
                wins = np.bincount(np.where(duels > 0, first, second), minlength=n_sets)
                lead = np.bincount(first, duels, n_sets) - np.bincount(second, duels, n_sets)
                # The lead stays below half a vote, so it only orders sets with equal votes.
                votes[row] = wins + lead / (2 * (np.abs(lead) + n_sets))
        return softmax(votes, axis=1)


def _splits_only(tree: Tree) -> Tree:
    state = tree.__getstate__()
    bare = Tree(tree.n_features, np.ones(1, np.intp), 1)
    bare.__setstate__({**state, "values": np.zeros((tree.node_count, 1, 1))})
    return bare
