"""The metrics, as scikit-learn defines them with `zero_division=0`, without its overhead."""

import numpy as np

METRICS_BY_KIND = {
    "multi-label": ("subset_accuracy", "hamming_loss", "macro_f1", "micro_f1"),
    "multi-class": ("accuracy", "macro_f1", "micro_f1"),
}


def checked_predictions(predicted: np.ndarray, actual: np.ndarray, n_labels: int) -> np.ndarray:
    """Predictions in the form of `actual`. Users' estimators can return anything."""
    if predicted.size == len(actual) == actual.size:
        predicted = predicted.reshape(actual.shape)
    if predicted.shape != actual.shape:
        raise ValueError(f"predict returned shape {predicted.shape} where {actual.shape} was due")
    if not np.isin(predicted, np.arange(2 if actual.ndim == 2 else n_labels)).all():
        raise ValueError("predict returned values that are not among the training labels")
    return predicted.astype(actual.dtype)


def scores(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    if actual.ndim == 2:
        right = actual == predicted
        result = {"subset_accuracy": right.all(axis=1).mean(), "hamming_loss": (~right).mean()}
        hits = (actual & predicted).sum(axis=0)
        totals = actual.sum(axis=0) + predicted.sum(axis=0)
    else:
        result = {"accuracy": (actual == predicted).mean()}
        totals = np.bincount(np.concatenate([actual, predicted]))
        hits = np.bincount(actual[actual == predicted], minlength=len(totals))[totals > 0]
        totals = totals[totals > 0]
    result["macro_f1"] = (2 * hits / np.maximum(totals, 1)).mean()
    result["micro_f1"] = 2 * hits.sum() / max(totals.sum(), 1)
    return {metric: float(value) for metric, value in result.items()}
