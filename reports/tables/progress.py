"""Scores step by step: over a cascade's layers, and over a search's trials on validation rows."""

import json

import pandas as pd

from reports.analysis.study import Study
from reports.wording.phrases import readable_settings, split_of


def tuning_table(study: Study) -> pd.DataFrame:
    """Counts and means over the splits. The settings are those that `export` takes."""
    rows = []
    for method, trials in study.by_method(study.trials).items():
        complete = trials[trials["status"] == "ok"]
        by_split = complete.groupby(["split", "repeat"])["score"]
        defaults = complete.loc[complete["trial"] == 0, "score"]
        # A mean over only some of the splits could seem to beat the best trials.
        default_score = defaults.mean() if len(defaults) == by_split.ngroups else float("nan")
        exported = study.exported(method)
        params = None if exported is None else exported["params"]
        rows.append(
            {
                "method": method,
                "metric": study.metric.name,
                "trials": len(trials),
                "stopped": int((trials["status"] == "stopped").sum()),
                "failed": int((trials["status"] == "failed").sum()),
                "default_score": default_score,
                "best_score": (by_split.max() if study.sign > 0 else by_split.min()).mean(),
                "seconds": trials["seconds"].sum(),
                "settings": readable_settings(
                    json.loads(params) if isinstance(params, str) else {}
                ),
                "settings_split": "" if exported is None else split_of(exported),
            }
        )
    return pd.DataFrame(rows)


def layers_table(study: Study) -> pd.DataFrame:
    """Means over the splits. The oracle takes each split's best layer on its test rows."""
    layers = study.layers.reset_index(drop=True)
    if layers.empty:
        return pd.DataFrame()
    oracle = layers.loc[layers.groupby(["method", "split", "repeat"])["test_accuracy"].idxmax()]
    first, chosen, best = (
        rows.groupby("method")[["layer", "test_accuracy"]]
        .mean()
        .set_axis(["depth", "accuracy"], axis=1)
        for rows in (layers[layers["layer"] == 1], layers[layers["chosen"]], oracle)
    )
    parts = [first["accuracy"].rename("first_layer_accuracy")]
    table = pd.concat([*parts, chosen.add_prefix("chosen_"), best.add_prefix("oracle_")], axis=1)
    order = [method for method in study.board["method"] if method in table.index]
    return table.loc[order].rename_axis("method").reset_index()
