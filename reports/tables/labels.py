"""Precision, recall and F1 of each label or class."""

import numpy as np
import pandas as pd

from reports.analysis.study import Study

MOST_METHODS = 4


def labels_table(study: Study) -> pd.DataFrame:
    """Counts are pooled over the leader's splits, for the best methods that finished them all."""
    fits, leader = study.comparison.fits, study.comparison.leader
    if leader is None:
        return pd.DataFrame()
    splits = [split for split, fit in fits[leader].items() if len(fit.predictions)]
    if not splits:
        return pd.DataFrame()
    methods = [method for method, own in fits.items() if all(split in own for split in splits)]
    repeats = len({repeat for _, repeat in splits})
    tables = []
    for method in methods[:MOST_METHODS]:
        counts = np.zeros((3, len(study.labels)))
        for split in splits:
            actual, predicted = fits[method][split].cells(study.labels)
            for total, cells in zip(
                counts, (actual.multiply(predicted), actual, predicted), strict=True
            ):
                total += np.bincount(cells.indices, minlength=len(total))
        hits, present, claimed = counts
        with np.errstate(invalid="ignore"):  # 0 of 0 is no score, and shows as a gap
            scores = {
                "precision": hits / claimed,
                "recall": hits / present,
                "f1": 2 * hits / (present + claimed),
            }
        rows = np.ceil(present / repeats).astype(int)
        tables.append(
            pd.DataFrame({"method": method, "label": study.labels, "test_rows": rows, **scores})
        )
    return pd.concat(tables, ignore_index=True)


def side_by_side(table: pd.DataFrame, most: int) -> tuple[list[str], list[dict]]:
    """The methods, and the commonest labels with the leader's scores and each method's F1."""
    if table.empty:
        return [], []
    methods = list(table["method"].unique())
    f1 = table["f1"].to_numpy().reshape(len(methods), -1).T
    leader = table.iloc[: len(f1)].assign(each_f1=f1.tolist())
    commonest = leader.sort_values("test_rows", ascending=False, kind="stable")
    return methods, commonest.head(most).to_dict("records")
