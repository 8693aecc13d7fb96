"""Precision, recall and F1 of each label or class."""

import numpy as np
import pandas as pd

from reports.analysis.curves import precision_recall_f1
from reports.analysis.fits import label_indicators, row_weights
from reports.analysis.study import Study

MOST_METHODS = 4


def labels_table(study: Study) -> pd.DataFrame:
    """Counts are pooled over the leader's splits, for the best methods that finished them all."""
    fits, tables = study.comparison.fits, []
    splits = next(iter(fits.values()), {}).keys()
    repeats = len({repeat for _, repeat in splits})
    for method in [name for name in fits if fits[name].keys() >= splits][:MOST_METHODS]:
        tested = [fits[method][key] for key in splits]
        (actual, predicted), weights = label_indicators(tested, study.labels), row_weights(tested)
        counts = [weights @ cells for cells in (actual.multiply(predicted), actual, predicted)]
        test_rows = np.ceil(actual.sum(axis=0) / repeats).astype(int)
        columns = {"method": method, "label": study.labels, "test_rows": test_rows}
        tables.append(pd.DataFrame(columns | precision_recall_f1(*counts)))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def worst_labels(table: pd.DataFrame, method: str, most: int) -> list[dict]:
    """The lowest F1 first, and of equal ones the commonest."""
    rows = table[(table["method"] == method) & (table["test_rows"] > 0) & (table["f1"] < 1)]
    worst = rows.sort_values(["f1", "test_rows"], ascending=[True, False], kind="stable")
    return worst.head(most).to_dict("records")


def side_by_side(table: pd.DataFrame, most: int) -> tuple[list[str], list[dict]]:
    """The methods, and the commonest labels with the leader's scores and each method's F1."""
    if table.empty:
        return [], []
    methods = list(table["method"].unique())
    f1 = table["f1"].to_numpy().reshape(len(methods), -1).T
    leader = table.iloc[: len(f1)].assign(each_f1=f1.tolist())
    commonest = leader.sort_values("test_rows", ascending=False, kind="stable")
    return methods, commonest.head(most).to_dict("records")
