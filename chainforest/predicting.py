"""Taking a `Prediction` from a fitted estimator, in one pass where the method allows it."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.core import responses
from chainforest.core.blocks import row_blocks
from chainforest.core.outputs import LabelSets
from chainforest.core.prediction import Layers, Prediction
from chainforest.core.target import Target
from chainforest.errors import describe
from rbcc.base import MultiLabelClassifier
from rbcc.seen_sets import SeenSetsClassifier
from stacking import CascadeClassifier
from stacking.base import MultiClassClassifier

LIKELIEST_SETS = 8
CELLS_AT_ONCE = 2**22
# With more labels or classes than this, the probabilities below SMALL keep 8 bits.
MANY_LABELS, SMALL = 64, 0.01


def predict(estimator: Any, X: Any, target: Target) -> Prediction:
    """Decisions, with probabilities or scores. The time is that of the decisions alone."""
    start = time.perf_counter()
    if _predicts_as(MultiClassClassifier, estimator):  # the likeliest class: one pass gives both
        found = responses.probabilities(estimator, X, target)
        seconds = time.perf_counter() - start
        return Prediction(found.argmax(axis=1), _compact(found), predict_seconds=seconds)
    decisions = responses.decisions(estimator, X, target)
    bare = Prediction(decisions, predict_seconds=time.perf_counter() - start)
    richest = responses.richest_response(estimator)
    try:
        if richest == "probabilities":
            found = responses.probabilities(estimator, X, target)
            return replace(bare, probabilities=_compact(found))
        if richest == "scores":
            return replace(bare, scores=responses.scores(estimator, X, target))
    except Exception as error:  # its decisions still deserve their score
        return replace(bare, note=f"its {richest} are unusable: {describe(error)}")
    return bare


def predict_in_full(estimator: Any, X: Any, target: Target) -> Prediction:
    """`predict`, with the likeliest label sets or the layers of the methods that have them."""
    if _predicts_as(SeenSetsClassifier, estimator):
        start = time.perf_counter()
        sets, (marginals,) = _label_sets(estimator.predict_with_sets, X, target.size)
        decisions, seconds = sets.sets[::LIKELIEST_SETS].toarray(), time.perf_counter() - start
        return Prediction(decisions, _compact(marginals), label_sets=sets, predict_seconds=seconds)
    prediction = predict(estimator, X, target)
    if isinstance(estimator, CascadeClassifier):
        layers = Layers(estimator.depth_, estimator.layer_scores_, estimator.predict_by_layer(X))
        return replace(prediction, layers=layers)
    return replace(prediction, label_sets=likeliest_sets(estimator, X, target))


def likeliest_sets(estimator: Any, X: Any, target: Target) -> LabelSets | None:
    """None for a method that gives whole sets no probability."""
    if _predicts_as(SeenSetsClassifier, estimator):
        return _label_sets(estimator.predict_with_sets, X, target.size)[0]
    if isinstance(estimator, MultiLabelClassifier) and hasattr(estimator, "predict_top_k"):
        return _label_sets(estimator.predict_top_k, X, target.size)[0]
    return None


def _predicts_as(base: Any, estimator: Any) -> bool:
    """A user's subclass may override `predict`."""
    return isinstance(estimator, base) and type(estimator).predict is base.predict


def _label_sets(rank: Any, X: Any, n_labels: int) -> tuple[LabelSets, list[np.ndarray]]:
    """`rank(X, k)` ends with the sets and their probabilities. All before those is passed on."""
    sets, rest = [], []
    for rows in row_blocks((X.shape[0], LIKELIEST_SETS * n_labels), CELLS_AT_ONCE):
        *others, found, chances = rank(X[rows], LIKELIEST_SETS)
        sets.append(sparse.csr_array(found.reshape(-1, n_labels).astype(np.uint8)))
        rest.append([chances.astype(np.float32), *others])
    probabilities, *others = map(np.concatenate, zip(*rest, strict=True))
    return LabelSets(sparse.vstack(sets, format="csr"), probabilities), others


def _compact(probabilities: np.ndarray) -> np.ndarray:
    """Nearly all of a wide matrix is small values, whose last bits would be most of its file.

    The rest keeps the method's precision: single precision would tie its surest answers at 1.
    """
    if probabilities.shape[1] > MANY_LABELS:
        for rows in row_blocks(probabilities.shape):
            fractions, exponents = np.frexp(block := probabilities[rows])
            rounded = np.ldexp(np.rint(fractions * 256) / 256, exponents)
            np.copyto(block, rounded, where=block < SMALL)
    return probabilities
