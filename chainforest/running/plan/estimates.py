"""Which methods would take far longer than the rest on this data, or far more memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from chainforest import costs
from chainforest.costs import Cost, Size
from chainforest.data import Dataset
from chainforest.data.columns.encoding.encoder import MAX_DIRECTIONS, MAX_NGRAMS, MAX_WORDS
from chainforest.data.dataset import EmbeddedFeature, TextFeature
from chainforest.data.limits import MAX_ONE_HOT
from chainforest.running.estimators.contenders import Contender

# A fit is out of proportion if it passes both the amount and this multiple of a linear model's.
MOST_SECONDS, MOST_GIGABYTES, TIMES_LINEAR = 600, 8, 20
NGRAMS_PER_LETTER, WORDS_PER_LETTER = 2.5, 0.2


@dataclass(frozen=True, eq=False)
class CostEstimator:
    """Estimates a fit's time and memory on these training rows, once for all the splits."""

    data: Dataset
    train: np.ndarray

    def excess(self, contender: Contender) -> str | None:
        """Why the method is out of proportion here, if it is."""
        if contender.method.cost is None:
            return None
        cost, usual = self.cost(contender), costs.linear(self.size("sparse"), {})
        if cost.seconds > max(MOST_SECONDS, TIMES_LINEAR * usual.seconds):
            return f"one fit would take about {_duration(cost.seconds)} on one core"
        if cost.gigabytes > max(MOST_GIGABYTES, TIMES_LINEAR * usual.gigabytes):
            return f"one fit would need about {cost.gigabytes:,.0f} GB of memory"
        return cost.obstacle

    def cost(self, contender: Contender) -> Cost:
        assert contender.method.cost
        return contender.method.cost(self.size(contender.form), contender.estimator.get_params())

    def size(self, form: str) -> Size:
        """An estimate of what the encoder makes of the rows."""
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
        return Size(
            len(self.train), columns, filled, len(self.data.labels), self._sets, y.ndim == 2
        )

    @cached_property
    def _sets(self) -> int:
        y = self.data.y[self.train]
        return len(np.unique(np.packbits(y, axis=1) if y.ndim == 2 else y, axis=0))


def _duration(seconds: float) -> str:
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.0f} hours"
