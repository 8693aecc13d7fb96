"""What makes a data set's scores doubtful, in sentences that go wherever its verdict goes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from reports.analysis.study import Study
from reports.wording.phrases import counted, listed

# From the first later sentence that gives advice.
_REMEDY = re.compile(r"(?<=\.) [A-Z](?:(?!\. [A-Z]).)*( --[a-z]|eave it out).*", re.DOTALL)


def doubts(study: Study) -> list[str]:
    """Those about the data and its splits, then those about missing work."""
    return [*study.doubts, *_missing_work(study)]


def overall_doubt(studies: Sequence[Study]) -> str:
    """For the answer across several data sets. Empty if there is none."""
    names = [study.name for study in studies if doubts(study)]
    if len(studies) < 2 or not names:
        return ""
    is_waiting = any(study.waiting for study in studies)
    opening = "The run is unfinished, and the" if is_waiting else "The"
    return f"{opening} scores on {listed(names, most=4)} are in doubt: see below."


def doubts_for_paper(studies: Sequence[Study]) -> list[str]:
    """Without the advice, which a paper's reader cannot follow."""
    names = defaultdict(list)
    for study in studies:
        if found := [_REMEDY.sub("", doubt) for doubt in doubts(study)]:
            names[" ".join(found)].append(study.name)
    return [
        f"The scores on {listed(alike, len(alike))} are in doubt. {reasons}"
        for reasons, alike in names.items()
    ]


def _missing_work(study: Study) -> Iterator[str]:
    if study.waiting:
        planned = counted(int(study.board["planned"].sum()), "fit")
        yield (
            f"The run is unfinished, with {study.waiting:,} of {planned} to go, so the answer "
            "may change."
        )
    if study.scored.empty:  # the answer itself says why
        return
    if left_out := _left_out_by_budget(study):
        yield f"The budget left out {listed(left_out)}, so the answer may change with more time."
    failed = set(study.results["method"][study.results["status"] == "failed"])
    if partial := [method for method in study.scored["method"] if method in failed]:
        yield f"Some fits of {listed(partial)} failed, so not all scores are over the same splits."


def _left_out_by_budget(study: Study) -> list[str]:
    over_budget = study.over_budget
    is_compared = over_budget["method"].isin(study.board["method"])
    left_out = list(over_budget["method"][~is_compared].unique())
    if splits := len(over_budget[is_compared].drop_duplicates(["split", "repeat"])):
        left_out.append(f"{splits} of the {len(study.splits)} splits")
    return left_out
