"""Read the estimators of model format 1, in which our methods held scikit-learn's objects.

Those objects are never built: a later scikit-learn has other ones. Their stored state is read into
stand-ins, and from there into the arrays that our methods hold now.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np

from chainforest.blending.members import LogisticMember
from chainforest.models.file.trust import OURS, parts_of
from chainforest.models.file.unpacking import read_member
from chainforest.portable.logistic import Logistic
from chainforest.portable.svm import Duels, support_vectors
from chainforest.portable.trees import Trees
from rbcc.baselines import RelevanceForestClassifier, positive_shares
from rbcc.powerset import PowersetSVMClassifier, PowersetTreesClassifier
from stacking.distance_learners import SvmLearner
from stacking.forest import Layer, Member, voting_tree


class StoredEstimator:
    """The attributes of a scikit-learn 1.9 estimator."""

    @property
    def n_support_(self) -> np.ndarray:
        return vars(self)["_n_support"]


class StoredTree:
    """The arrays of a scikit-learn 1.9 `Tree`, under the names that it gave them."""

    def __setstate__(self, stored: tuple[Any, ...]) -> None:
        self.n_features, *_, state = stored
        nodes, self.value = state["nodes"], state["values"]
        self.node_count, self.capacity = state["node_count"], len(nodes)
        self.children_left, self.children_right = nodes["left_child"], nodes["right_child"]
        self.feature, self.threshold = nodes["feature"], nodes["threshold"]


STAND_INS = [f"{__name__}.{kind.__name__}" for kind in (StoredEstimator, StoredTree)]


def with_stand_ins(content: bytes) -> bytes:
    """The skops file, with a stand-in for each of scikit-learn's objects inside one of ours."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            member = read_member(old, name)
            if name == "schema.json":
                _substitute(schema := json.loads(member), is_inside_ours=False)
                member = json.dumps(schema).encode()
            new.writestr(name, member)
    return changed.getvalue()


def _substitute(node: Any, is_inside_ours: bool) -> None:
    if isinstance(node, dict) and isinstance(module := node.get("__module__"), str):
        if is_inside_ours and node["__loader__"] == "TreeNode":
            arguments = node.pop("__reduce__")["args"]
            arguments["content"].append(node["content"])
            node.update(__loader__="ObjectNode", content=arguments)
            node.update(__module__=__name__, __class__=StoredTree.__name__)
        elif is_inside_ours and module.startswith("sklearn."):
            node.update(__module__=__name__, __class__=StoredEstimator.__name__)
        is_inside_ours |= module in OURS
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _substitute(child, is_inside_ours)


def upgrade(estimator: Any) -> None:
    """Give each of our objects in `estimator` the attributes that it has in format 2."""
    for part in list(parts_of(estimator)):
        for kind, old_attribute, convert in _UPGRADES:
            if isinstance(part, kind) and old_attribute in vars(part):
                convert(vars(part))


def _layer(state: dict[str, Any]) -> None:
    members = [
        Member(Trees.join([voting_tree(tree) for tree in member.trees]), member.columns)
        for member in state.pop("members")
    ]
    state.update(vars(Layer(members, state["wiring"])))


def _powerset_trees(state: dict[str, Any]) -> None:
    leaves, trees = state.pop("leaves_"), state["trees_"]
    shares = np.split(
        np.arange(leaves.shape[0]), np.cumsum([t.node_count for t in trees[:-1]], dtype=int)
    )
    state["trees_"] = Trees.join(
        [Trees.of(tree, leaves[rows]) for tree, rows in zip(trees, shares, strict=True)]
    )


def _relevance_forest(state: dict[str, Any]) -> None:
    forests = state.pop("forests_")
    state["trees_"] = Trees.join([positive_shares(forest.estimators_) for forest in forests])


def _powerset_svm(state: dict[str, Any]) -> None:
    svm = state.pop("svm_")
    state.update(gamma_=svm.gamma, duels_=Duels.of(svm), support_vectors_=support_vectors(svm))


def _svm_learner(state: dict[str, Any]) -> None:
    svm = state.pop("svm")
    vectors = svm.support_vectors_ if state["support_votes"] is None else None
    state.update(duels=Duels.of(svm), support_vectors=vectors)


def _logistic_member(state: dict[str, Any]) -> None:
    state["estimator"] = Logistic.of(state["estimator"])


# A fit on constant labels leaves an object without its old attribute.
_UPGRADES = (
    (Layer, "members", _layer),
    (PowersetTreesClassifier, "leaves_", _powerset_trees),
    (RelevanceForestClassifier, "forests_", _relevance_forest),
    (PowersetSVMClassifier, "svm_", _powerset_svm),
    (SvmLearner, "svm", _svm_learner),
    (LogisticMember, "scaler", _logistic_member),
)
