"""What each method answers of its test rows, by the cuts that its training rows chose."""

from dataclasses import dataclass

import numpy as np

from chainforest.core.abstaining.confidence import confidence
from chainforest.core.abstaining.curve import Answered, answered
from reports.analysis.fits import ScoredFit
from reports.analysis.pooling import first_repeat
from reports.analysis.study import Study


@dataclass(frozen=True)
class Abstained:
    """`found` pools the test rows, and has the median of the splits' cuts.

    `unreached` of the `splits` have no cut, and `best` is an accuracy that all of them can keep.
    It is NaN for a method that cannot abstain.
    """

    min_accuracy: float
    found: Answered
    splits: int
    unreached: int
    best: float

    @property
    def is_missed(self) -> bool:
        """By more than chance explains."""
        return self.found.high < self.min_accuracy

    @property
    def is_kept(self) -> bool:
        return self.found.share > 0 and not (self.unreached or self.is_missed)


@dataclass(frozen=True, eq=False)
class SureRows:
    """A method's test rows, each once. Without `confidence`, the method gave none."""

    fits: list[ScoredFit]
    confidence: np.ndarray | None
    is_right: np.ndarray
    weights: np.ndarray | None
    units: np.ndarray | None

    @classmethod
    def of(cls, study: Study, method: str) -> "SureRows":
        fits = first_repeat(study.comparison.fits[method])
        rows, given = np.concatenate([fit.rows for fit in fits]), [_sure(study, f) for f in fits]
        known = [part for part in given if part is not None]
        return cls(
            fits,
            np.concatenate(known) if len(known) == len(given) else None,
            np.concatenate([fit.predictions["correct"].to_numpy() for fit in fits]),
            *(None if c is None else c[rows] for c in (study.weights, study.comparison.groups)),
        )

    def answered(self, cut: float, cuts: np.ndarray | None = None) -> Answered:
        """`cuts` gives each split its own, in the order of `fits`."""
        if self.confidence is None:
            return Answered(cut, 0.0)
        bars = cut if cuts is None else cuts.repeat([len(fit.rows) for fit in self.fits])
        return answered(cut, self.confidence >= bars, self.is_right, self.weights, self.units)


def abstained(study: Study) -> dict[str, Abstained]:
    """By method, best first. Empty for a run without --min-accuracy."""
    found, finished = {}, study.results[study.results["status"] == "ok"]
    for method, results in study.by_method(finished).items():
        # A run that was stopped may still hold splits that were scored for another accuracy.
        asked = results["min_accuracy"].to_numpy()
        if study.comparison.fits.get(method) and (asked == asked[0]).all():
            rows, cuts = SureRows.of(study, method), results.set_index(["split", "repeat"])["cut"]
            usual = cuts.median() if cuts.notna().any() else np.nan
            pooled = rows.answered(usual, cuts[[fit.split for fit in rows.fits]].to_numpy())
            unreached, best = int(cuts.isna().sum()), results["best_accuracy"].min(skipna=False)
            found[method] = Abstained(float(asked[0]), pooled, len(cuts), unreached, float(best))
    return found


def is_stored(fit: ScoredFit) -> bool:
    """Older runs kept no confidence, so theirs comes from the stored probabilities or scores."""
    predictions = fit.predictions
    return "confidence" in predictions.column_names and not predictions["confidence"].null_count


def _sure(study: Study, fit: ScoredFit) -> np.ndarray | None:
    if is_stored(fit):
        return fit.predictions["confidence"].to_numpy()
    return confidence(fit.arrays(study.comparison.target, True)[1])
