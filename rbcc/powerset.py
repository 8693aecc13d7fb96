"""Label powerset: each label set seen in training is one class."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.utils import check_random_state, gen_batches

from chainforest.core.context import Context, weights_of
from chainforest.core.weighting.thinning import tree_weights
from chainforest.portable.checks import quiet_checks, quiet_fit
from chainforest.portable.parameters import COUNT, POSITIVE, Constraints
from chainforest.portable.svm import Duels, rbf_kernel, support_vectors
from chainforest.portable.trees import Trees
from rbcc.base import chunk_of
from rbcc.baselines import ForestParameters
from rbcc.scaling import FeatureScaler
from rbcc.seen_sets import SeenSetsClassifier

SCORES_AT_ONCE = 2**22
# A tree counts every set at every node while the sets, or rows times sets, are at most this many.
COUNTED_SETS, COUNTED_CELLS = 128, 2**20
SKETCH_WIDTH = 16
TREES, FEWER_TREES, MANY_ROWS = 300, 40, 20_000


class PowersetClassifier(SeenSetsClassifier):
    """A classifier whose classes are the seen sets."""

    def set_probabilities(self, X: Any) -> np.ndarray:
        """(rows, sets) probabilities of `seen_sets_`, whose columns are the labels that vary."""
        return self._set_probabilities(chunk_of(self._check_features(X), slice(None)))

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self.seen_sets_, classes = np.unique(Y, axis=0, return_inverse=True)
        with quiet_fit(), quiet_checks():
            self._fit_classes(X, classes, weights_of(context))

    def _fit_classes(self, X: Any, classes: np.ndarray, weights: np.ndarray | None) -> None:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class PowersetTreesClassifier(ForestParameters, PowersetClassifier):
    """Label powerset with extra trees. The parameters are `ExtraTreesClassifier`'s.

    scikit-learn keeps a count for every class at every node, which is gigabytes for thousands of
    label sets. There, a tree is grown on a short random sketch of each row's set instead. Either
    way it keeps only its splits, and the shares of the sets that reach each leaf.

    `n_estimators` of None is 300, or 40 from 20,000 rows, where a tree can take seconds.
    """

    n_estimators: int | None = None  # type: ignore[assignment]

    _parameter_constraints: ClassVar[Constraints] = {
        **ForestParameters._parameter_constraints,
        "n_estimators": [COUNT, None],
    }

    def _fit_classes(self, X: Any, classes: np.ndarray, weights: np.ndarray | None) -> None:
        self.scaler_ = FeatureScaler("none").fit(X)
        X, random = self.scaler_.transform(X), check_random_state(self.random_state)
        by_column, sets = X.tocsc() if sparse.issparse(X) else X, sparse.csr_array(self.seen_sets_)
        n_sets, rows, trees = sets.shape[0], np.arange(len(classes)), []
        counts_sets = n_sets <= max(COUNTED_SETS, COUNTED_CELLS / len(classes))
        n_trees = self.n_estimators or (TREES if len(classes) < MANY_ROWS else FEWER_TREES)
        for seed in random.randint(2**31 - 1, size=n_trees):
            drawn = tree_weights(rows, len(rows), weights, False, np.random.default_rng([seed, 1]))
            tree = (ExtraTreeClassifier if counts_sets else ExtraTreeRegressor)(
                max_features=self.max_features,
                min_samples_leaf=self.min_samples_leaf,
                random_state=seed,
            ).fit(by_column, classes if counts_sets else _sketches(sets, seed)[classes], drawn)
            leaves, shape = tree.apply(X, check_input=False), (tree.tree_.node_count, n_sets)
            shares = sparse.csr_array((drawn, (leaves, classes)), shape)
            shares.eliminate_zeros()
            shares.data /= tree.tree_.weighted_n_node_samples.repeat(np.diff(shares.indptr))
            shares.indices, shares.indptr = sparse.safely_cast_index_arrays(shares, np.int32)
            trees.append(Trees.of(tree.tree_, shares))
        self.trees_ = Trees.join(trees)

    def _set_probabilities(self, X: Any) -> np.ndarray:
        reached = self.trees_.leaves(self.scaler_.transform(X)).T
        n_trees, shares = reached.shape[1], self.trees_.values
        # With indices of another type, SciPy would convert all the trees' shares in every call.
        leaves = reached.ravel().astype(shares.indices.dtype)
        starts = np.arange(0, len(leaves) + 1, n_trees, dtype=leaves.dtype)
        shape = (len(reached), shares.shape[0])
        votes = sparse.csr_array((np.ones(len(leaves)), leaves, starts), shape)
        return (votes @ shares).toarray() / n_trees


def _sketches(sets: sparse.csr_array, seed: int) -> np.ndarray:
    """For each set, the sum of its labels' random signs.

    On average, their variance is that of the labels. Unlike the sets' Gini impurity, it still
    tells good splits from bad where nearly every row has a set of its own.
    """
    return sets @ np.random.default_rng(seed).choice([-1.0, 1.0], (sets.shape[1], SKETCH_WIDTH))


class PowersetSVMClassifier(PowersetClassifier):
    """Label powerset with an RBF support vector machine on standardised features.

    `C` is `SVC`'s; gamma is `gamma_factor` over the features' total variance. Probabilities are
    a softmax of the one-against-one vote counts: they rank well, but are not calibrated.
    `robust` draws in far values and skewed columns before scaling. `text` says that X holds TF-IDF.
    """

    robust = False  # for models that were saved before these existed
    text: bool | None = None
    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE],
        "gamma_factor": [POSITIVE],
        "robust": ["boolean"],
        "text": ["boolean", None],
    }

    def __init__(
        self,
        C: float = 10.0,
        *,
        gamma_factor: float = 1.0,
        robust: bool = True,
        text: bool | None = None,
    ) -> None:
        self.C = C
        self.gamma_factor = gamma_factor
        self.robust = robust
        self.text = text

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "C": {"low": 0.3, "high": 300.0, "log": True},
            "gamma_factor": {"low": 0.03, "high": 4.0, "log": True},
        }

    def _fit_classes(self, X: Any, classes: np.ndarray, weights: np.ndarray | None) -> None:
        self.scaler_ = FeatureScaler("deviation", self.robust, self.text).fit(X)
        X = self.scaler_.transform(X)
        variance = float((X * X).sum() / X.shape[0] - (X.mean(axis=0) ** 2).sum())
        self.gamma_ = self.gamma_factor / max(variance, 1e-12)
        if weights is not None:
            # In sum, Kish's effective rows. At a mean of 1 this high a C would fit light rows too.
            weights = weights * weights.sum() / (weights @ weights)
        svm = SVC(C=self.C, gamma=self.gamma_).fit(X, classes, weights)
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
