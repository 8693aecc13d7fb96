"""A fit's `Prediction` in the run folder's store, and back."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from chainforest.core.outputs import LabelSets
from chainforest.core.prediction import Layers, Prediction
from chainforest.core.target import Target
from chainforest.running.plan.fits import Fit
from chainforest.versions import libraries_text
from cluster.attempts import PLACE, Attempt
from reports.store.parquet import as_matrix
from reports.store.pieces import Store

_FACTS = ("fit_seconds", "predict_seconds", "note", "stopped", "origin")


def store_outcome(store: Store, fit: Fit, outcome: Attempt) -> Prediction:
    """Store a fit that has just succeeded, with where it ran and the libraries that made it."""
    prediction: Prediction = replace(outcome.value, origin=origin_of(outcome))
    for place, earlier in enumerate(prediction.earlier):
        put_prediction(store, f"{fit.key}-{place}", earlier)
    put_prediction(store, fit.key, prediction)
    return prediction


def origin_of(outcome: Attempt) -> dict[str, Any]:
    place = {name: getattr(outcome, name) for name in (*PLACE, "seconds")}
    return {**place, "libraries": libraries_text()}


def stored_prediction(store: Store, fit: Fit) -> Prediction | None:
    return get_prediction(store, fit.key, fit.rows.target)


def stored_combination(store: Store, summary: Mapping[str, Any]) -> bytes | None:
    """What an ensemble has learned, by the summary in its result."""
    found = store.get_fit(summary["fit"])
    return base64.b64decode(found[1]["origin"]["combination"]) if found else None


def put_prediction(store: Store, key: str, prediction: Prediction) -> None:
    decisions, sets, layers = prediction.decisions, prediction.label_sets, prediction.layers
    columns = {
        "decision": _members(decisions) if decisions.ndim == 2 else pa.array(decisions),
        "probabilities": prediction.probabilities,
        "decision_scores": prediction.scores,
    }
    facts = {name: getattr(prediction, name) for name in _FACTS}
    facts["earlier"] = len(prediction.earlier)
    if sets:
        starts = np.arange(len(decisions) + 1) * sets.probabilities.shape[1]
        columns["label_sets"] = pa.ListArray.from_arrays(starts, _members(sets.sets))
        columns["set_probabilities"] = sets.probabilities
    if layers:
        columns["layer_decisions"] = layers.decisions
        facts["layers"] = [int(layers.depth), list(map(float, layers.accuracies))]
    store.put_fit(key, columns, facts)


def get_prediction(store: Store, key: str, target: Target) -> Prediction | None:
    if (found := store.get_fit(key)) is None:
        return None
    file, facts = found
    earlier = [get_prediction(store, f"{key}-{place}", target) for place in range(facts["earlier"])]
    if None in earlier:
        return None

    def matrix(name: str) -> Any:
        return as_matrix(file, name, 0, file.metadata.num_rows)

    decisions, sets, layers = _column(file, "decision"), None, None
    if "label_sets" in file.schema_arrow.names:
        members = _indicators(_column(file, "label_sets").flatten(), target.size)
        sets = LabelSets(members, matrix("set_probabilities"))
    if "layers" in facts:
        depth, accuracies = facts["layers"]
        layers = Layers(depth, accuracies, matrix("layer_decisions").astype(np.int64))
    return Prediction(
        _indicators(decisions, target.size).toarray()
        if target.is_multi_label
        else decisions.to_numpy(),
        matrix("probabilities"),
        matrix("decision_scores"),
        sets,
        layers,
        earlier=tuple(filter(None, earlier)),
        **{name: facts[name] for name in _FACTS},
    )


def _column(file: pq.ParquetFile, name: str) -> pa.Array:
    return file.read([name], use_threads=False)[name].combine_chunks()


def _members(indicators: Any) -> pa.Array:
    """Each row's label numbers."""
    rows = sparse.csr_array(indicators)
    return pa.ListArray.from_arrays(rows.indptr, rows.indices.astype(np.int32))


def _indicators(members: pa.Array, n_labels: int) -> sparse.csr_array:
    columns = members.flatten().to_numpy()
    cells = (np.ones(len(columns), np.uint8), columns, members.offsets.to_numpy())
    return sparse.csr_array(cells, shape=(len(members), n_labels))
