"""What a metric is written with, at the place that the manual gave it first."""

from chainforest.core.metrics import MULTI_CLASS, Metric

__all__ = ["MULTI_CLASS", "Metric"]
