"""The verdict as plain text: for `verdict.txt`, the terminal and `export`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reports.analysis.abstaining import Abstained, abstained
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.wording.abstaining import abstaining_sentence
from reports.wording.doubts import doubts
from reports.wording.phrases import one_line
from reports.wording.verdicts import advice, answer, plain


@dataclass(frozen=True)
class Statement:
    """The verdict on one data set. `to_export` is None where no method learned anything.

    Of what each method `abstained` from, it tells that of `method`.
    """

    answer: str
    doubts: Sequence[str]
    advice: str
    to_export: str | None
    method: str = ""
    abstained: Mapping[str, Abstained] = field(default_factory=dict)

    @property
    def is_sound(self) -> bool:
        return self.to_export is not None and not self.doubts and self.keeps_accuracy

    @property
    def keeps_accuracy(self) -> bool:
        return self.method not in self.abstained or self.abstained[self.method].is_kept

    @property
    def abstaining(self) -> str:
        """Empty without --min-accuracy."""
        if self.method not in self.abstained:
            return ""
        return one_line(abstaining_sentence(self.method, self.abstained[self.method]))

    @property
    def remarks(self) -> list[str]:
        """The lines under the answer."""
        abstaining = self.abstaining if self.keeps_accuracy else doubt_line(self.abstaining)
        return [*map(doubt_line, self.doubts), *filter(None, [abstaining, self.advice])]

    def __str__(self) -> str:
        return "\n".join([self.answer, *self.remarks])


def statement(study: Study, verdict: Verdict) -> Statement:
    said, advised = plain(answer(study, verdict)), plain(advice(study, verdict))
    method = verdict.contender or study.comparison.leader or ""
    return Statement(said, doubts(study), advised, verdict.to_export, method, abstained(study))


def doubt_line(doubt: str) -> str:
    return f"Doubt: {one_line(doubt)}"
