"""Which methods would take far longer than the rest on this data, or far more memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from chainforest import method_costs as costs
from chainforest.data import Dataset
from chainforest.data.columns.encoding.encoder import MAX_DIRECTIONS, MAX_NGRAMS, MAX_WORDS
from chainforest.data.columns.encoding.plain import category_counts
from chainforest.data.dataset import EmbeddedFeature, TextFeature
from chainforest.data.limits import MAX_ONE_HOT
from chainforest.method_costs import Cost, Settings, Size
from chainforest.running.estimators.contenders import Contender

# A method is out of proportion if it passes both an amount and a multiple of a linear model's. The
# seconds are those of all its fits on a split. To ask for trials is to allow more.
MOST_SECONDS, SECONDS_PER_TRIAL, TIMES_LINEAR_SECONDS = 600, 120, 40
MOST_GIGABYTES, TIMES_LINEAR_GIGABYTES = 8, 20
LARGE_ROWS = 12_000  # of training
SHARED_SECONDS = 300  # on large data, for all the defaults that are no members of an ensemble
REMEDY = "name it in --methods to run it"
NGRAMS_PER_LETTER, WORDS_PER_LETTER = 2.5, 0.2


@dataclass(frozen=True)
class Workload:
    """The training rows of each of a method's inner folds and trials on a split."""

    folds: Sequence[int] = ()
    trials: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class CostEstimator:
    """Estimates a fit's time and memory on these training rows, once for all the splits."""

    data: Dataset
    train: np.ndarray
    _sizes: dict[str, Size] = field(default_factory=dict, init=False)

    def excess(self, contender: Contender, work: Workload) -> str | None:
        """Why the method is out of proportion here, if it is."""
        if contender.method.cost is None:
            return None
        cost, seconds = self.cost(contender), self.seconds(contender, work)
        rows = [len(self.train), *work.folds, *work.trials]
        allowed = MOST_SECONDS + SECONDS_PER_TRIAL * len(work.trials)
        if seconds > max(allowed, self._proportionate(sum(rows))):
            fits = f"its {len(rows)} fits on a split" if rows[1:] else "one fit"
            return f"{fits} would take about {duration(seconds)} on one core"
        usual = costs.linear(self.size("sparse"), {}).gigabytes
        if cost.gigabytes > max(MOST_GIGABYTES, TIMES_LINEAR_GIGABYTES * usual):
            return f"one fit would need about {cost.gigabytes:,.0f} GB of memory"
        return cost.obstacle

    def crowded_out(self, seconds: Mapping[Contender, float]) -> dict[Contender, str]:
        """Those that do not fit in the time that they share, with the reason."""
        if not self.is_large:
            return {}
        left = shared = max(SHARED_SECONDS, self._proportionate(len(self.train)))
        reasons = {}
        for contender in sorted(seconds, key=lambda c: (not c.method.preferred, seconds[c])):
            if seconds[contender] <= left:
                left -= seconds[contender]
            else:
                reasons[contender] = (
                    f"it would take about {duration(seconds[contender])} on one core, and on large "
                    f"data the defaults outside the ensemble share {duration(shared)}"
                )
        return reasons

    @property
    def is_large(self) -> bool:
        return len(self.train) >= LARGE_ROWS

    def seconds(self, contender: Contender, work: Workload) -> float:
        """Of the final fit, the inner folds and the trials."""
        folds = sum(self.cost(contender, rows, contender.in_folds).seconds for rows in work.folds)
        trials = sum(self.cost(contender, rows).seconds for rows in work.trials)
        return self.cost(contender).seconds + folds + trials

    def cost(self, contender: Contender, rows: int = 0, changes: Settings | None = None) -> Cost:
        """Of one fit, by default on all the rows."""
        assert contender.method.cost
        size = replace(self.size(contender.form), rows=rows or len(self.train))
        return contender.method.cost(size, {**contender.estimator.get_params(), **(changes or {})})

    def size(self, form: str) -> Size:
        """An estimate of what the encoder makes of the rows."""
        if form not in self._sizes:
            self._sizes[form] = self._size(form)
        return self._sizes[form]

    def _proportionate(self, rows: int) -> float:
        """By a text's words: its n-grams would raise the bar for methods that never get them."""
        linear = costs.linear(replace(self.size("words"), rows=rows), {})
        return TIMES_LINEAR_SECONDS * linear.seconds

    def _size(self, form: str) -> Size:
        X, y, columns, letters = self.data.X, self.data.y, 0, []
        for feature in self.data.features:
            values = feature.categories or ()
            if isinstance(feature, TextFeature):
                letters.append(sum(map(len, values)) / max(len(values), 1))
            else:
                is_one_hot = len(values) > 2 and form != "frame"
                columns += min(len(values), MAX_ONE_HOT) if is_one_hot else 1
        is_sparse = sparse.issparse(X) or (letters and form in ("sparse", "words"))
        filled = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1] if is_sparse else columns
        if letters:
            width, cells = {
                "sparse": (MAX_NGRAMS, NGRAMS_PER_LETTER * sum(letters)),
                "words": (MAX_WORDS, WORDS_PER_LETTER * sum(letters)),
            }.get(form, (MAX_DIRECTIONS, MAX_DIRECTIONS))
            columns, filled = columns + width, filled + min(cells, width)
        embedded = sum(
            f.embedder.width for f in self.data.features if isinstance(f, EmbeddedFeature)
        )
        columns, filled = columns + embedded, filled + embedded
        rows, labels = len(self.train), len(self.data.labels)
        categorical = int((category_counts(self.data.features) > 2).sum())
        return Size(rows, columns, filled, labels, self._sets, y.ndim == 2, categorical)

    @cached_property
    def _sets(self) -> int:
        y = self.data.y[self.train]
        return len(np.unique(np.packbits(y, axis=1) if y.ndim == 2 else y, axis=0))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.0f} hours"
