"""The verdict as plain text: for `verdict.txt`, the terminal and `export`."""

from collections.abc import Sequence
from dataclasses import dataclass

from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.wording.doubts import doubts
from reports.wording.phrases import one_line
from reports.wording.verdicts import advice, answer, plain


@dataclass(frozen=True)
class Statement:
    """The verdict on one data set. `to_export` is None where no method learned anything."""

    answer: str
    doubts: Sequence[str]
    advice: str
    to_export: str | None

    @property
    def is_sound(self) -> bool:
        return self.to_export is not None and not self.doubts

    @property
    def remarks(self) -> list[str]:
        """The lines under the answer."""
        return [*map(doubt_line, self.doubts), *filter(None, [self.advice])]

    def __str__(self) -> str:
        return "\n".join([self.answer, *self.remarks])


def statement(study: Study, verdict: Verdict) -> Statement:
    said, advised = plain(answer(study, verdict)), plain(advice(study, verdict))
    return Statement(said, doubts(study), advised, verdict.to_export)


def doubt_line(doubt: str) -> str:
    return f"Doubt: {one_line(doubt)}"
