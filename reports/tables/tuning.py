"""What each method's search tried and found, on validation rows."""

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
