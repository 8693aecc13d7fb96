"""Stacking and cascades of forests, in Euclidean and Riemannian geometry."""

from stacking.cascade import CascadeClassifier, ForestClassifier
from stacking.geometry import cppm, exp_map, geodesic_distance, log_cppm, log_map, vec
from stacking.stacked import StackedForestClassifier

__all__ = [
    "CascadeClassifier",
    "ForestClassifier",
    "StackedForestClassifier",
    "cppm",
    "exp_map",
    "geodesic_distance",
    "log_cppm",
    "log_map",
    "vec",
]
