"""`Model.evaluate`: the table of scores, with all else that was found in its `attrs`."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from chainforest.errors import InputError
from chainforest.models.evaluating.evaluation import Evaluation
from chainforest.models.evaluating.sample import Models
from chainforest.models.evaluating.tables import score_table, trained_rows
from chainforest.models.evaluating.thresholds import threshold_rows
from chainforest.models.evaluating.wording import notes, verdict
from chainforest.models.predictor import Predictor


def named_models(first: Predictor, against: Any) -> Models:
    """Each goes by its key or else its method, with a number where that name is taken."""
    if isinstance(against, str) or not isinstance(against, Iterable):
        against = [] if against is None else [against]
    given = against.items() if isinstance(against, Mapping) else ((None, m) for m in against)
    models: dict[str, Predictor] = {}
    for key, model in [(None, first), *given]:
        if not isinstance(model, Predictor):
            raise InputError(
                f"against takes models, not a {type(model).__name__}. Open a file with load_model."
            )
        name = wanted = model.method if key is None else str(key)
        number = 1
        while name in models:
            name = f"{wanted} ({(number := number + 1)})"
        models[name] = model
    return models


def described_scores(found: Evaluation, quiet: bool) -> pd.DataFrame:
    table, drifts = score_table(found), found.drifts.items()
    table.attrs = {
        "summary": "\n".join([*verdict(found), *notes(found)]),
        "trained_rows": trained_rows(found),
        "thresholds": threshold_rows(found).to_dict("records"),
        "drift": {name: {s.name: s.change for s in drift.columns} for name, drift in drifts},
    }
    if not quiet:
        print(table.attrs["summary"], file=sys.stderr)
    return table
