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
            where = listed([f"({name})" if "," in name else name for name in splits], 3)
            traceback = without_folders(alike["traceback"].iloc[0]) if work == "fit" else ""
            rows.append((method, work, len(alike), where, without_folders(error), traceback))
    return pd.DataFrame(rows, columns=["method", "work", "count", "splits", "error", "traceback"])
