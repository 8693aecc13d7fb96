"""Finding each row's leaves from plain arrays, against scikit-learn's compiled trees."""

from functools import partial

import numpy as np
from harness import fixed_split, parser, race
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from chainforest.portable.trees import Trees


def main() -> None:
    arguments = parser(__doc__).parse_args()
    for name in ("scene", "yeast", "enron", "bibtex"):
        X, Y, new, _ = fixed_split(name, arguments.data_dir)
        forest = ExtraTreesClassifier(50, random_state=0).fit(X, Y.argmax(axis=1))
        fitted = [estimator.tree_ for estimator in forest.estimators_]
        trees = Trees.join([Trees.of(tree, np.arange(tree.node_count)) for tree in fitted])
        np.testing.assert_array_equal(trees.values[trees.leaves(new)].T, forest.apply(new))
        ours, theirs = race(9, partial(trees.leaves, new), partial(forest.apply, new))
        form = "sparse" if sparse.issparse(new) else "dense"
        print(f"{name} ({form}): {ours / theirs:.2f} times scikit-learn's time")


if __name__ == "__main__":
    main()
