"""What a saved model may hold, beyond the types that skops trusts by itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree._tree import Tree

# Format 1 names these classes, so each must stay importable from its place here.
TRUSTED = {
    "chainforest.blending.blend": {"BlendClassifier", "MultiLabelBlendClassifier"},
    "chainforest.blending.members": {
        "ClassesMember",
        "KernelMember",
        "LogisticMember",
        "NetworkMember",
        "SetsMember",
    },
    "rbcc.baselines": {
        "LogisticChainClassifier",
        "MajorityLabelSetClassifier",
        "RelevanceForestClassifier",
    },
    "rbcc.classifiers": {f"{n}Classifier" for n in ("RBCC", "RCC", "TSRCC", "OFRCC", "BCC", "BD")},
    "rbcc.powerset": {"PowersetSVMClassifier", "PowersetTreesClassifier"},
    "rbcc.scaling": {"FeatureScaler"},
    "scipy.sparse._csr": {"csr_array"},
    "sklearn.tree._tree": {"Tree"},
    "stacking.cascade": {"CascadeClassifier", "ForestClassifier"},
    "stacking.columns": {"InputColumns"},
    "stacking.distance_learners": {"KnnLearner", "SvmLearner"},
    "stacking.features": {"VoteFeatures"},
    "stacking.forest": {"Layer", "Member", "Wiring"},
    "stacking.neural_learners": {"NeuralLearner"},
    "stacking.stacked": {"StackedForestClassifier"},
}


def untrusted_types(names: list[str]) -> list[str]:
    places = (name.rpartition(".") for name in names)
    return [f"{module}.{own}" for module, _, own in places if own not in TRUSTED.get(module, ())]


def check_native_arrays(estimator: Any) -> None:
    """Compiled code follows a tree's and a sparse matrix's indices without checking them."""
    for part in _parts(estimator):
        if isinstance(part, Tree):
            inner = np.flatnonzero(part.children_left != -1)
            children = np.stack([part.children_left[inner], part.children_right[inner]])
            in_order = ((children > inner) & (children < part.node_count)).all()
            features = part.feature[inner]
            in_range = ((features >= 0) & (features < part.n_features)).all()
            if not (0 < part.node_count <= part.capacity and in_order and in_range):
                raise ValueError("a tree points outside itself")
        elif sparse.issparse(part) and hasattr(part, "check_format"):
            part.check_format(full_check=True)


def _parts(whole: Any) -> Iterator[Any]:
    waiting, visited = [whole], set()
    while waiting:
        if id(part := waiting.pop()) in visited:
            continue
        visited.add(id(part))
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple) or (
            isinstance(part, np.ndarray) and part.dtype == object
        ):
            waiting += part.ravel().tolist() if isinstance(part, np.ndarray) else part
        elif hasattr(part, "__dict__") and not callable(part):
            waiting += vars(part).values()
