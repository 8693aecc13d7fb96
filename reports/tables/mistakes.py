"""Where the leading method is wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from reports.analysis.mistakes import confused_pairs, confusion, surest_mistakes
from reports.analysis.pooling import one_repeat
from reports.analysis.study import Study


@dataclass(frozen=True, eq=False)
class Mistakes:
    """`wrong` of `rows` test rows are not wholly right. `pairs` holds label numbers."""

    method: str
    rows: int
    wrong: int
    matrix: sparse.csr_array
    pairs: pd.DataFrame
    surest: pd.DataFrame


def mistakes(study: Study, method: str | None) -> Mistakes | None:
    comparison = study.comparison
    if method is None or not (fits := one_repeat(comparison.fits[method])):
        return None
    right = np.concatenate([fit.predictions["correct"].to_numpy() for fit in fits])
    matrix, surest = confusion(fits, comparison.target), surest_mistakes(fits, comparison.target)
    if len(surest):
        surest = _with_places(study, surest)
    return Mistakes(method, len(right), int((~right).sum()), matrix, confused_pairs(matrix), surest)


def _with_places(study: Study, surest: pd.DataFrame) -> pd.DataFrame:
    """Beside the run's `row`, where the user finds it: in which `file`, and at which `file_row`."""
    kept = np.delete(np.arange(study.rows + len(study.dropped_rows)), study.dropped_rows)
    places = pd.DataFrame({"file_row": kept[surest["row"]]})
    if (first := study.first_test_row) is not None:
        is_test = places["file_row"] >= first
        places["file_row"] -= first * is_test
        places.insert(0, "file", np.where(is_test, "test", "training"))
    return pd.concat([surest[["row"]], places, surest.drop(columns="row")], axis=1)


def confusion_table(study: Study, found: Mistakes | None, most: int = 10_000) -> pd.DataFrame:
    """The commonest pairs, by name."""
    if found is None:
        return pd.DataFrame()
    pairs, names = found.pairs.head(most), np.array(study.labels, object)
    named = pairs.assign(actual=names[pairs["actual"]], predicted=names[pairs["predicted"]])
    return named.assign(method=found.method)[["method", *pairs.columns]]


def mistakes_table(study: Study, found: Mistakes | None) -> pd.DataFrame:
    if found is None or found.surest.empty:
        return pd.DataFrame()
    table = found.surest.assign(
        actual=found.surest["actual"].map(", ".join),
        label=np.array(study.labels, object)[found.surest["label"]],
        missed=np.where(found.surest["missed"], "missed", "predicted"),
    ).rename(columns={"missed": "mistake"})
    return table.assign(method=found.method)[["method", *table.columns]]


def worst_labels(labels: pd.DataFrame, method: str, most: int) -> list[dict]:
    """From the table of labels: the lowest F1 first, and of equal ones the commonest."""
    own = labels[(labels["method"] == method) & (labels["test_rows"] > 0) & (labels["f1"] < 1)]
    worst = own.sort_values(["f1", "test_rows"], ascending=[True, False], kind="stable")
    return worst.head(most).to_dict("records")
