"""What each method's search tried and found, on validation rows."""

import json
from typing import Any

import pandas as pd

from reports.analysis.study import Study


def tuning_table(study: Study) -> pd.DataFrame:
    """Counts and means over the splits. The settings are those of the first finished split."""
    finished = study.results[study.results["status"] == "ok"].drop_duplicates("method")
    settings = dict(zip(finished["method"], finished["params"], strict=True))
    rows = []
    for method, trials in study.by_method(study.trials).items():
        complete = trials[trials["status"] == "ok"]
        by_split = complete.groupby(["split", "repeat"])["score"]
        defaults = complete.loc[complete["trial"] == 0, "score"]
        # A mean over only some of the splits could seem to beat the best trials.
        default_score = defaults.mean() if len(defaults) == by_split.ngroups else float("nan")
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
                "settings": _readable(settings.get(method)),
            }
        )
    return pd.DataFrame(rows)


def _readable(params: Any) -> str:
    settings = json.loads(params) if isinstance(params, str) else {}
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
    )
