"""Fits and tuning trials that failed, with equal errors counted together."""

import pandas as pd

from reports.analysis.study import Study
from reports.wording.folder_names import without_folders
from reports.wording.phrases import listed, split_name


def failures_table(study: Study) -> pd.DataFrame:
    rows = []
    for work, table in (("fit", study.results), ("trial", study.trials)):
        failed = table[table["status"] == "failed"].fillna({"error": "", "traceback": ""})
        for (method, error), alike in failed.groupby(["method", "error"], sort=False):
            splits = dict.fromkeys(map(split_name, alike["split"], alike["repeat"]))
            rows.append(
                {
                    "method": method,
                    "work": work,
                    "count": len(alike),
                    "splits": listed([f"({name})" if "," in name else name for name in splits], 3),
                    "error": without_folders(error),
                    "traceback": without_folders(alike["traceback"].iloc[0])
                    if work == "fit"
                    else "",
                }
            )
    return pd.DataFrame(rows)
