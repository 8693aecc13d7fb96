"""Where a method is wrong: what it takes for what, and the rows on which it was surest."""

import numpy as np
import pandas as pd
from scipy import sparse

from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit

MOST_MISTAKES = 100


def confusion(fits: list[ScoredFit], target: Target) -> sparse.csr_array:
    """(actual, predicted) counts of rows, with the right answers on the diagonal.

    For labels, a cell counts the rows in which the first was missed and the second wrongly added.
    For classes the same arithmetic gives the usual matrix.
    """
    size = len(target.labels)
    total = sparse.csr_array((size, size), dtype=np.int64)
    for fit in fits:
        actual, predicted = (cells.astype(np.int64) for cells in fit.cells(target.labels))
        hits = actual.multiply(predicted)
        total += (actual - hits).T @ (predicted - hits)
        total += sparse.diags_array(hits.sum(axis=0), dtype=np.int64)
    return total


def confused_pairs(matrix: sparse.csr_array) -> pd.DataFrame:
    """The cells off the diagonal, largest first. `actual` and `predicted` are label numbers."""
    cells = matrix.tocoo()
    pairs = pd.DataFrame({"actual": cells.row, "predicted": cells.col, "rows": cells.data})
    pairs = pairs[(cells.row != cells.col) & (cells.data > 0)]
    return pairs.sort_values(["rows", "actual", "predicted"], ascending=[False, True, True])


def surest_mistakes(fits: list[ScoredFit], target: Target) -> pd.DataFrame:
    """The surest first; for labels, the wrongly added and then the missed, half each.

    `label` is the number of the class that was predicted, or of the label at fault. The last
    column, `probability` or `decision_score`, is what the method gave it. Empty without either.
    """
    parts = [_surest_of(fit, target) for fit in fits]
    if not parts or not all(len(part.columns) for part in parts):
        return pd.DataFrame()
    found = pd.concat(parts, ignore_index=True)
    values = found.iloc[:, -1]
    found = found.iloc[np.lexsort((found["row"], values.where(found["missed"], -values)))]
    kept = found.groupby("missed").head(_most_of_a_kind(target))
    return kept.sort_values("missed", kind="stable", ignore_index=True)


def _most_of_a_kind(target: Target) -> int:
    return MOST_MISTAKES // 2 if target.is_multi_label else MOST_MISTAKES


def _surest_of(fit: ScoredFit, target: Target) -> pd.DataFrame:
    probabilities, scores = fit.rankings() if fit.rankings else (None, None)
    if (ranking := scores if probabilities is None else probabilities) is None:
        return pd.DataFrame()
    actual, predicted = fit.cells(target.labels)
    wrong = (predicted - actual).tocoo()
    values, is_missed = ranking[wrong.row, wrong.col], wrong.data < 0
    order = np.lexsort((wrong.row, np.where(is_missed, values, -values)))
    kinds = (False, True) if target.is_multi_label else (False,)
    most = _most_of_a_kind(target)
    taken = np.concatenate([order[is_missed[order] == kind][:most] for kind in kinds])
    rows = fit.predictions.take(wrong.row[taken])
    return pd.DataFrame(
        {
            "row": rows["row"].to_numpy(),
            "actual": pd.Series(rows["actual"].to_pylist(), dtype=object),
            "label": wrong.col[taken],
            "missed": is_missed[taken],
            "decision_score" if probabilities is None else "probability": values[taken],
        }
    )
