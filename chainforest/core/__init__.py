"""The target, predictions, metrics and decision rules. It imports neither Ray nor torch."""
