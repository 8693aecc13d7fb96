"""`tabm`: many small networks that share their weights (Gorishniy et al. 2025)."""

from chainforest.standard.tabm.classifiers import MultiLabelTabMClassifier, TabMClassifier

__all__ = ["MultiLabelTabMClassifier", "TabMClassifier"]
