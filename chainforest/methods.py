"""The method table. A new method is one estimator and one row here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from chainforest import method_costs as costs
from chainforest.errors import InputError, suggestion

BOTH_KINDS = MULTI_LABEL, MULTI_CLASS = "multi-label", "multi-class"


@dataclass(frozen=True)
class Method:
    """`estimator` is `module:Class`, so that reading the table imports nothing.

    `neural` methods take a share of a GPU where there is one, and `default` ones run when no method
    is named. Raise `revision` when a change to the code makes stored results stale.

    `input` is the encoder's form that it takes, and `text_input` the one for data with text if that
    differs. `extra` names the package, and our extra of that name, without which it cannot run.
    `cost` estimates a fit's time and memory; a user's estimator has none.

    `in_folds` are lighter settings for inner folds. Within a budget, a method that `leads` goes
    first. On large data a `preferred` default is not probed, and has the first claim on the time.
    One with `members` is an ensemble, whose estimator combines what they say.
    """

    name: str
    kind: str
    estimator: str
    summary: str
    params: Mapping[str, Any] = field(default_factory=dict)
    neural: bool = False
    default: bool = False
    revision: int = 1
    input: str = "dense"
    text_input: str | None = None
    extra: str | None = None
    cost: costs.CostModel | None = None
    in_folds: Mapping[str, Any] = field(default_factory=dict)
    leads: bool = False
    preferred: bool = False
    members: tuple[str, ...] = ()

    def estimator_class(self) -> Any:
        module, _, name = self.estimator.partition(":")
        return getattr(import_module(module), name)


def _label_method(name: str, estimator: str, summary: str, **options: Any) -> Method:
    options = {"text_input": "words", **options}
    return Method(name, MULTI_LABEL, f"rbcc:{estimator}Classifier", summary, **options)


def _network(name: str, estimator: str, summary: str, **options: Any) -> Method:
    lighter = {"n_networks": 1, "epochs": 40}
    options = {"cost": costs.recurrent, "revision": 3, "in_folds": lighter, **options}
    return _label_method(name, estimator, summary, neural=True, **options)


def _baseline(name: str, estimator: str, summary: str, **options: Any) -> Method:
    return _label_method(name, estimator, summary, default=True, **options)


def _class_method(name: str, estimator: str, summary: str, **options: Any) -> Method:
    options = {"text_input": "words", **options}
    return Method(name, MULTI_CLASS, f"stacking:{estimator}Classifier", summary, **options)


def _for_both_kinds(
    name: str, estimator: str, summary: str, default_for: tuple[str, ...] = (), **options: Any
) -> list[Method]:
    for_classes = f"chainforest.standard.{estimator}"
    for_labels = for_classes.replace(":", ":MultiLabel")
    rows = (MULTI_LABEL, for_labels, f"{summary}, per label"), (MULTI_CLASS, for_classes, summary)
    return [Method(name, *row, default=row[0] in default_for, **options) for row in rows]


def _ensemble(kind: str, combiner: str, *members: str, revision: int = 1) -> Method:
    estimator, summary = f"chainforest.ensemble.combining:{combiner}", ", ".join(members)
    return Method(
        "ensemble",
        kind,
        estimator,
        f"Combines {summary}",
        default=True,
        revision=revision,
        members=members,
    )


_FEATURES = {
    "mean": "x and the mean probabilities",
    "trees": "every tree's vote",
    "linear": "the trees' prediction matrices",
    "log": "the logarithms of the trees' prediction matrices",
}
_META_LEARNERS = {"svm": "RBF SVM", "knn": "Nearest neighbours", "mlp": "MLP", "cnn": "CNN"}

METHODS = (
    _network("rbcc", "RBCC", "Recurrent Bayesian classifier chain", default=True, preferred=True),
    _network("rcc", "RCC", "Recurrent chain, frequent labels first"),
    _network("ts-rcc", "TSRCC", "Recurrent chain in the DAG's order"),
    _network("of-rcc", "OFRCC", "Order-free recurrent chain"),
    _network("bcc", "BCC", "A network per label, on x and its parents", cost=costs.network),
    _network("bd", "BD", "A network per label, on x alone", cost=costs.network, default=True),
    _baseline(
        "powerset-et",
        "PowersetTrees",
        "Label powerset, extra trees",
        cost=costs.powerset_trees,
        revision=3,
    ),
    _baseline("powerset-svm", "PowersetSVM", "Label powerset, RBF SVM", cost=costs.svm, revision=2),
    _baseline(
        "chain-lr",
        "LogisticChain",
        "Chain of logistic regressions",
        cost=costs.logistic_chain,
        revision=2,
    ),
    _baseline(
        "relevance-rf", "RelevanceForest", "A random forest per label", cost=costs.relevance_forest
    ),
    _baseline(
        "majority",
        "MajorityLabelSet",
        "The most frequent label set",
        cost=costs.free,
        text_input="sparse",
        leads=True,
    ),
    Method(
        "blend",
        MULTI_LABEL,
        "chainforest.blending:MultiLabelBlendClassifier",
        "RBCC, powerset trees and a kernel method, blended",
        neural=True,
        revision=3,
        text_input="words",
        cost=costs.blend,
    ),
    _class_method(
        "forest", "Forest", "200 full-depth extra trees", default=True, cost=costs.forest
    ),
    *_for_both_kinds(
        "lightgbm",
        "lightgbm:LightGBMClassifier",
        "Gradient-boosted trees, stopped early",
        default_for=BOTH_KINDS,
        revision=4,
        input="frame",
        text_input="words",
        cost=costs.boosting,
        in_folds={"folds": 1},
        leads=True,
    ),
    *_for_both_kinds(
        "lightgbm-features",
        "lightgbm_features:LightGBMFeaturesClassifier",
        "LightGBMs on generated features",
        default_for=(MULTI_CLASS,),
        input="frame",
        cost=costs.boosting_on_features,
        in_folds={"folds": 2},
    ),
    *_for_both_kinds(
        "catboost",
        "catboost:CatBoostClassifier",
        "Boosted symmetric trees, stopped early",
        input="frame",
        text_input="words",
        revision=2,
        extra="catboost",
        cost=costs.boosting,
        in_folds={"folds": 1},
    ),
    *_for_both_kinds(
        "linear",
        "linear:LinearClassifier",
        "Logistic regression or a linear SVM",
        default_for=BOTH_KINDS,
        revision=3,
        text_input="sparse",
        cost=costs.linear,
        leads=True,
    ),
    *_for_both_kinds(
        "kernel-ridge",
        "kernel_ridge:KernelRidgeClassifier",
        "Kernel ridge regression, calibrated",
        default_for=BOTH_KINDS,
        revision=2,
        text_input="sparse",
        cost=costs.kernel_ridge,
    ),
    *_for_both_kinds(
        "tabm",
        "tabm:TabMClassifier",
        "Networks that share their weights, on embedded columns",
        default_for=(MULTI_CLASS,),
        neural=True,
        input="frame",
        text_input="words",
        cost=costs.tabm,
    ),
    Method(
        "mlp",
        MULTI_CLASS,
        "chainforest.standard.mlp:MLPClassifier",
        "A small neural network on scaled columns",
        default=True,
        revision=2,
        cost=costs.mlp,
    ),
    Method(
        "discriminant",
        MULTI_CLASS,
        "chainforest.standard.discriminant:DiscriminantClassifier",
        "Regularised discriminant analysis",
        default=True,
        revision=4,
        cost=costs.discriminant,
    ),
    Method(
        "svm",
        MULTI_CLASS,
        "chainforest.standard.svm:SVMClassifier",
        "RBF SVM on scaled columns",
        default=True,
        revision=3,
        text_input="sparse",
        cost=costs.svm,
    ),
    *(
        _class_method(
            f"cascade-{features}",
            "Cascade",
            f"Cascade of forests on {_FEATURES[features]}",
            params={"features": features},
            cost=costs.cascade,
            default=True,
            preferred=features == "log",
        )
        for features in ("mean", "linear", "log")
    ),
    *(
        _class_method(
            f"{meta}-{features}",
            "StackedForest",
            f"{learner} on {_FEATURES[features]}",
            params={"meta": meta, "features": features},
            neural=meta in ("mlp", "cnn"),
            default=(meta, features) == ("svm", "trees"),
            cost=costs.stack,
        )
        for meta, learner in _META_LEARNERS.items()
        for features in ("trees", "linear", "log")
        if (meta, features) != ("cnn", "trees")
    ),
    Method(
        "blend",
        MULTI_CLASS,
        "chainforest.blending:BlendClassifier",
        "Extra trees, a kernel method and logistic regression, blended",
        revision=2,
        text_input="words",
        cost=costs.blend,
    ),
    Method(
        "majority",
        MULTI_CLASS,
        "sklearn.dummy:DummyClassifier",
        "The most frequent class",
        default=True,
        text_input="sparse",
        cost=costs.free,
        leads=True,
    ),
)
# Apart from the others, whose estimators take a table.
ENSEMBLES = (
    _ensemble(
        MULTI_LABEL,
        "LabelCombiner",
        "linear",
        "kernel-ridge",
        "lightgbm",
        "powerset-et",
        "powerset-svm",
        "rbcc",
    ),
    _ensemble(
        MULTI_CLASS,
        "ClassCombiner",
        *("linear", "lightgbm", "discriminant", "kernel-ridge", "mlp", "forest", "svm"),
        *("lightgbm-features", "tabm"),
        revision=2,
    ),
)
EVERY_METHOD = (*METHODS, *ENSEMBLES)


def revisions() -> dict[str, dict[str, int]]:
    """By kind and name, those that are past the first, and that of the methods' input."""
    from chainforest.data.columns.encoding.encoder import ENCODING_REVISION  # too slow for `--help`

    revised = [method for method in EVERY_METHOD if method.revision > 1]
    return {
        kind: {method.name: method.revision for method in revised if method.kind == kind}
        for kind in (MULTI_LABEL, MULTI_CLASS)
    } | {"input": {"encoding": ENCODING_REVISION, "raw": 1}}


def rows_of_class(cls: type) -> list[Method]:
    """The rows whose estimator it is, found without importing the others."""
    named = (method for method in METHODS if method.estimator.endswith(f":{cls.__name__}"))
    package = cls.__module__.partition(".")[0]
    return [m for m in named if m.estimator.startswith(package) and m.estimator_class() is cls]


def method_of_class(cls: type, kind: str) -> Method:
    """For an estimator that was given as an object or a class."""
    name, rows = f"{cls.__module__}:{cls.__qualname__}", rows_of_class(cls)
    neural = bool(rows) and all(row.neural for row in rows)
    return Method(name, kind, name, "Your own estimator", neural=neural)


def find_method(name: str, kind: str) -> Method | None:
    """The method for this kind of task, or None if it serves only the other kind."""
    if ":" in name:
        return Method(name, kind, name, "Your own estimator")
    named = [method for method in EVERY_METHOD if method.name == name]
    if not named:
        names = dict.fromkeys(method.name for method in EVERY_METHOD)
        raise InputError(f"Unknown method '{name}'. {suggestion(name, names)}")
    return next((method for method in named if method.kind == kind), None)
