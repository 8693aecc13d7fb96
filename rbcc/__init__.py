"""Multi-label classifiers: Recurrent Bayesian Classifier Chains and their baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbcc.baselines import (
        LogisticChainClassifier,
        MajorityLabelSetClassifier,
        RelevanceForestClassifier,
    )
    from rbcc.classifiers import (
        BCCClassifier,
        BDClassifier,
        OFRCCClassifier,
        RBCCClassifier,
        RCCClassifier,
        TSRCCClassifier,
    )
    from rbcc.powerset import PowersetSVMClassifier, PowersetTreesClassifier
    from rbcc.structure import learn_dag

__all__ = [
    "BCCClassifier",
    "BDClassifier",
    "LogisticChainClassifier",
    "MajorityLabelSetClassifier",
    "OFRCCClassifier",
    "PowersetSVMClassifier",
    "PowersetTreesClassifier",
    "RBCCClassifier",
    "RCCClassifier",
    "RelevanceForestClassifier",
    "TSRCCClassifier",
    "learn_dag",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: a process that learns DAGs or fits trees never pays for torch.
    if name in __all__:
        for module in ("structure", "baselines", "powerset", "classifiers"):
            if found := getattr(import_module(f"rbcc.{module}"), name, None):
                return found
    raise AttributeError(f"module 'rbcc' has no attribute '{name}'")
