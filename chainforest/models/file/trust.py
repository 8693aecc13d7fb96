"""What a saved model may hold, beyond the types that skops trusts by itself."""

import inspect
import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.portable.trees import Trees
from chainforest.standard.lightgbm_text import LightGBMText

# Saved models name these classes, so each must stay importable from its place here.
OURS = {
    "chainforest.blending.blend": {"BlendClassifier", "MultiLabelBlendClassifier"},
    "chainforest.blending.members": {
        "ClassesMember",
        "KernelMember",
        "LogisticMember",
        "NetworkMember",
        "SetsMember",
    },
    "chainforest.ensemble.chain": {"Chain"},
    "chainforest.ensemble.classes": {"ClassCombination"},
    "chainforest.ensemble.labels": {"LabelCombination"},
    "chainforest.ensemble.marginals": {"Marginals"},
    "chainforest.ensemble.model": {"Ensemble", "Member"},
    "chainforest.ensemble.sets": {"SeenSets"},
    "chainforest.generated.columns": {"GeneratedColumns"},
    "chainforest.generated.lookup": {"Lookup"},
    "chainforest.portable.logistic": {"Logistic"},
    "chainforest.portable.prior": {"Prior"},
    "chainforest.portable.svm": {"Duels"},
    "chainforest.portable.tails": {"Tails"},
    "chainforest.portable.trees": {"Trees"},
    "chainforest.standard.catboost": {"CatBoostClassifier", "MultiLabelCatBoostClassifier"},
    "chainforest.standard.catboost_file": {"CatBoostFile"},
    "chainforest.standard.discriminant": {"Bells", "DiscriminantClassifier"},
    "chainforest.standard.kernel_ridge": {
        "KernelRidgeClassifier",
        "MultiLabelKernelRidgeClassifier",
    },
    "chainforest.standard.lightgbm": {"LightGBMClassifier", "MultiLabelLightGBMClassifier"},
    "chainforest.standard.lightgbm_features": {
        "LightGBMFeaturesClassifier",
        "OnFeatures",
        "MultiLabelLightGBMFeaturesClassifier",
    },
    "chainforest.standard.lightgbm_text": {"LightGBMText"},
    "chainforest.standard.linear": {"LinearClassifier", "MultiLabelLinearClassifier"},
    "chainforest.standard.lines": {"Lines"},
    "chainforest.standard.mlp": {"MLPClassifier", "Network"},
    "chainforest.standard.quantiles": {"Quantiles"},
    "chainforest.standard.scaling": {"ColumnScaler"},
    "chainforest.standard.svm": {"SVMClassifier"},
    "chainforest.standard.tables": {"TreeColumns"},
    "chainforest.standard.tabm.classifiers": {"MultiLabelTabMClassifier", "TabMClassifier"},
    "chainforest.standard.tabm.inputs": {"Inputs", "Numbers", "Tokens"},
    "chainforest.standard.tabm.network": {"Network"},
    "rbcc.baselines": {
        "LogisticChainClassifier",
        "MajorityLabelSetClassifier",
        "RelevanceForestClassifier",
    },
    "rbcc.classifiers": {f"{n}Classifier" for n in ("RBCC", "RCC", "TSRCC", "OFRCC", "BCC", "BD")},
    "rbcc.powerset": {"PowersetSVMClassifier", "PowersetTreesClassifier"},
    "rbcc.scaling": {"FeatureScaler"},
    "stacking.cascade": {"CascadeClassifier", "ForestClassifier"},
    "stacking.columns": {"InputColumns"},
    "stacking.distance_learners": {"KnnLearner", "SvmLearner"},
    "stacking.features": {"VoteFeatures"},
    "stacking.forest": {"Layer", "Member", "Wiring"},
    "stacking.neural_learners": {"NeuralLearner"},
    "stacking.stacked": {"StackedForestClassifier"},
}
# scikit-learn's trees come in users' estimators, and in format 1.
TRUSTED = {**OURS, "scipy.sparse._csr": {"csr_array", "csr_matrix"}, "sklearn.tree._tree": {"Tree"}}
# Parts of ordinary pipelines that hold plain values and name no code, by the only loader of skops
# that may build them. Another loader could hand them any arguments and any state.
PIPELINE_PARTS = {
    "numpy.dtype": "DTypeNode",
    **dict.fromkeys(["builtins.object", "numpy.number", "numpy.datetime64"], "TypeNode"),
    "sklearn.feature_selection._univariate_selection.chi2": "FunctionNode",
    "sklearn.feature_selection._univariate_selection.f_classif": "FunctionNode",
    "sklearn.calibration._CalibratedClassifier": "ObjectNode",
    "sklearn.calibration._SigmoidCalibration": "ObjectNode",
    "sklearn.compose._column_transformer.make_column_selector": "ObjectNode",
    "sklearn.metrics._scorer._PassthroughScorer": "ObjectNode",
    "sklearn.model_selection._split.KFold": "ObjectNode",
    "sklearn.model_selection._split.StratifiedKFold": "ObjectNode",
}


def is_ours(part: Any) -> bool:
    return type(part).__name__ in OURS.get(type(part).__module__, ())


def is_ensemble(estimator: Any) -> bool:
    """By name, since importing the class imports the code of every combiner."""
    kind = type(estimator)
    return (kind.__module__, kind.__name__) == ("chainforest.ensemble.model", "Ensemble")


def untrusted_types(names: list[str], content: bytes) -> list[str]:
    """`content` is the skops file, which shows how its `PIPELINE_PARTS` would be built."""
    trusted = {f"{module}.{name}" for module, classes in TRUSTED.items() for name in classes}
    if PIPELINE_PARTS.keys() & names:
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            nodes = [p for p in parts_of(json.loads(file.read("schema.json"))) if type(p) is dict]
        built = {
            (f"{n.get('__module__')}.{n.get('__class__')}", str(n.get("__loader__"))) for n in nodes
        }
        misbuilt = {name for name, loader in built if PIPELINE_PARTS.get(name) != loader}
        trusted |= PIPELINE_PARTS.keys() - misbuilt
    return [name for name in names if name not in trusted]


def opens_files(estimator: Any) -> bool:
    """Whether it holds a vectorizer that takes each text for the name of a file."""
    vectorizers = (part for part in parts_of(estimator) if hasattr(part, "build_analyzer"))
    return any(repr(getattr(part, "input", "content")) != "'content'" for part in vectorizers)


def check_native_arrays(estimator: Any) -> None:
    """Compiled code follows a tree's and a sparse matrix's indices without checking them."""
    for part in parts_of(estimator):
        if isinstance(part, Trees | LightGBMText):
            part.check()
        elif hasattr(part, "children_left") and hasattr(part, "capacity"):
            inner = np.flatnonzero(part.children_left != -1)
            children = np.stack([part.children_left[inner], part.children_right[inner]])
            in_order = ((children > inner) & (children < part.node_count)).all()
            features = part.feature[inner]
            in_range = ((features >= 0) & (features < part.n_features)).all()
            if not (0 < part.node_count <= part.capacity and in_order and in_range):
                raise ValueError("a tree points outside itself")
        elif sparse.issparse(part) and hasattr(part, "check_format"):
            part.check_format(full_check=True)


def parts_of(whole: Any) -> Iterator[Any]:
    """`whole` and every object that it holds, each once."""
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
        elif hasattr(part, "__dict__") and not (inspect.isclass(part) or inspect.isroutine(part)):
            waiting += vars(part).values()
