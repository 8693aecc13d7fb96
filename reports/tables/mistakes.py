"""Where a method is wrong: what it takes for what, and the rows on which it was most confident."""

import numpy as np
import pandas as pd
from scipy import sparse

from reports.analysis.fits import ScoredFit, label_indicators, row_weights
from reports.analysis.pooling import first_repeat
from reports.analysis.study import Study

MOST_MISTAKES, MOST_PAIRS = 100, 10_000


class Mistakes:
    """`wrong` of `rows` test rows have a mistake. They hold `wrong_share` of the weight.

    `matrix` counts rows by actual and predicted class. For labels, a cell off the diagonal counts
    the rows in which the first was missed and the second wrongly added. `pairs` lists the cells
    off the diagonal by label number, largest first. With weights, scaled to a mean of 1, the
    matrix sums those, and `pairs` has that sum as `weight`.
    """

    def __init__(self, study: Study, method: str) -> None:
        self.study, self.method = study, method
        self._fits = first_repeat(study.comparison.fits[method])
        self._names = np.array(study.labels, object)
        correct = np.concatenate([fit.predictions["correct"].to_numpy() for fit in self._fits])
        self.rows, self.wrong = len(correct), int((~correct).sum())
        actual, predicted = (m.astype(np.int64) for m in label_indicators(self._fits, study.labels))
        hits, weights = actual.multiply(predicted), row_weights(self._fits)
        self.wrong_share = float(np.average(~correct, weights=weights))
        missed, added = (actual - hits).T, predicted - hits
        cells, weighed = (missed @ added).tocoo(), missed @ added.multiply(weights[:, None])
        self.matrix = weighed + sparse.diags_array(weights @ hits, dtype=weights.dtype)
        pairs = pd.DataFrame({"actual": cells.row, "predicted": cells.col, "rows": cells.data})
        if study.weights is not None:
            pairs["weight"] = weighed[cells.row, cells.col] if len(pairs) else 0.0
        order = [pairs.columns[-1], "actual", "predicted"]
        self.pairs = pairs[cells.data > 0].sort_values(order, ascending=[False, True, True])

    def confusion_table(self) -> pd.DataFrame:
        """The commonest pairs, by name."""
        pairs = self.pairs.head(MOST_PAIRS)
        names = {side: self._names[pairs[side]] for side in ("actual", "predicted")}
        return pd.DataFrame({"method": self.method, **pairs, **names})

    def most_confident(self) -> pd.DataFrame:
        """For labels, the wrongly added and then the missed, half each.

        The last column, `probability` or `decision_score`, is what the method gave the class that
        it predicted, or the label at fault. The table is empty if the method gives neither.
        """
        parts = [self._most_confident_of(fit) for fit in self._fits]
        if any(part is None for part in parts):
            return pd.DataFrame()
        table = pd.concat(parts, ignore_index=True)
        table = table.iloc[self._first(table["row"], table.iloc[:, -1], table["mistake"])]
        table["mistake"] = np.where(table["mistake"], "missed", "predicted")
        # Beside the run's `row`, where the user finds it: in which file, and at which row of it.
        study = self.study
        kept = np.delete(np.arange(study.rows + len(study.dropped_rows)), study.dropped_rows)
        table.insert(2, "file_row", kept[table["row"]])
        if study.first_test_row is not None:
            is_test = table["file_row"] >= study.first_test_row
            table["file_row"] -= study.first_test_row * is_test
            table.insert(2, "file", np.where(is_test, "test", "training"))
        if study.ids is not None:
            table.insert(2, "id", study.ids.take(table["row"].to_numpy()).to_pylist())
        return table

    def _most_confident_of(self, fit: ScoredFit) -> pd.DataFrame | None:
        probabilities, scores = fit.rankings()
        if (ranking := scores if probabilities is None else probabilities) is None:
            return None
        actual, predicted = label_indicators([fit], self.study.labels)
        wrong = (predicted - actual).tocoo()
        values, is_missed = ranking[wrong.row, wrong.col], wrong.data < 0
        taken = self._first(wrong.row, values, is_missed)
        rows = fit.predictions.take(wrong.row[taken])
        return pd.DataFrame(
            {
                "method": self.method,
                "row": rows["row"].to_numpy(),
                "actual": [", ".join(names) for names in rows["actual"].to_pylist()],
                "label": self._names[wrong.col[taken]],
                "mistake": is_missed[taken],
                "decision_score" if probabilities is None else "probability": values[taken],
            }
        )

    def _first(self, rows: np.ndarray, values: np.ndarray, is_missed: np.ndarray) -> np.ndarray:
        """The positions of the most confident mistakes of each kind."""
        order = np.lexsort((rows, np.where(is_missed, values, -values)))
        kinds = (False, True) if self.study.kind == "multi-label" else (False,)
        is_missed, most = np.asarray(is_missed)[order], MOST_MISTAKES // len(kinds)
        return np.concatenate([order[is_missed == kind][:most] for kind in kinds])
