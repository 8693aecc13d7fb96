"""What each threshold would do on the evaluated rows."""

import pandas as pd

from chainforest.core.threshold_table import cut_of, threshold_table
from chainforest.models.evaluating.evaluation import Evaluation


def threshold_rows(found: Evaluation) -> pd.DataFrame:
    """For each model that has two classes, the positive one among them, and probabilities."""
    truth, tables = found.truth, []
    for name, model in found.models.items():
        places, outputs = found.scored.views[name].places.tolist(), found.outputs[name]
        if len(places) != 2 or truth.positive not in places or outputs.probabilities is None:
            continue
        positive, costs = places.index(truth.positive), found.metric.costs
        costs = None if costs is None else costs[:, [places[1 - positive], places[positive]]]
        table = threshold_table(truth, outputs, cut_of(model.decision, positive), costs)
        table.insert(0, "model", name)
        tables.append(table.assign(positive=model.labels[positive]))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
