"""The sentences that say who leads, and how surely."""

from markupsafe import Markup

from chainforest.core.statistics.comparison import Comparison, PairedTest
from reports.analysis.standings import Standing
from reports.analysis.study import Study
from reports.wording.notes import lacking
from reports.wording.phrases import counted, listed, metric_name, p_equals, score


def dataset_answer(study: Study) -> Markup:
    comparison = study.comparison
    if study.board.empty:
        if len(study.over_budget):
            return Markup("There is no answer: no method finished within the budget.")
        return Markup("There is no answer: no method of this run suits the data.")
    if comparison.leader is None:
        if len(study.unscored):
            yet = " yet" if study.waiting else ""
            return Markup("There is no answer{}.").format(yet) + _unscored(study)
        if study.failed and not study.waiting:
            return Markup("There is no answer: every fit failed.")
        return Markup("There is no answer yet: no fit has finished.")
    best = f"{metric_name(study.metric)} {score(study.scored['score'].iloc[0])}"
    if study.metric.of_positive and study.positive is not None:
        best += f" for class '{study.positive}'"
    so_far = " so far" if study.waiting else ""
    if not comparison.paired_tests:
        only = Markup("<b>{}</b> is the only method with a result{} ({}).")
        return only.format(comparison.leader, so_far, best) + _unscored(study)
    pair, *others = comparison.paired_tests
    # A lead of 0 on some of the splits leaves the two scores different.
    tied = [
        other
        for other in comparison.paired_tests
        if not other.lead and comparison.has_leaders_splits(other.rival)
    ]
    if pair in tied:
        names = _bold([pair.leader, *(other.rival for other in tied)])
        answer = Markup("{} tie for first{} ({})").format(names, so_far, best)
    else:
        standing = "is best" if comparison.has_winner else "leads"
        answer = Markup("<b>{}</b> {}{} ({})").format(pair.leader, standing, so_far, best)
        answer += _margin(comparison, pair, is_adjusted=bool(others))
    return answer + _further_rivals(pair, others) + methods_without_score(study)


def methods_without_score(study: Study) -> Markup:
    """The methods that have no score, and why."""
    answer = _unscored(study)
    if not study.waiting and (absent := list(study.board["method"][study.board["finished"] == 0])):
        answer += Markup(" Every fit of {} failed.").format(_bold(absent))
    return answer


def overall_answer(standing: Standing) -> Markup:
    answer = _rank_sentence(standing)
    if standing.unfinished_methods:  # one of them may be better than all that are ranked
        left_out = _bold(standing.unfinished_methods)
        answer += Markup(" Failed or unfinished fits leave out {}.").format(left_out)
    if standing.unscored_methods:
        left_out = _bold(standing.unscored_methods)
        answer += Markup(" Having no {} leaves out {}.").format(standing.metric.title, left_out)
    return answer


def _unscored(study: Study) -> Markup:
    """Methods that lack the metric are named, since one may be better than all that are ranked."""
    return Markup().join(
        Markup(" There is no {} for {}: {}.").format(study.metric.title, _bold(methods), reason)
        for reason, methods in lacking(study.board, study.metric).items()
    )


def _rank_sentence(standing: Standing) -> Markup:
    (first, second, *_), ranks = standing.methods, standing.ranking.mean_ranks
    scope = f"Over {len(standing.scores)} {standing.kind_name} data sets"
    if standing.shared_methods_only:
        scope += f" and {len(standing.methods)} methods that they share"
    place = f"mean rank {ranks[0]:.2f} of {len(ranks)}"
    so_far = " so far" if standing.is_waiting else ""
    if len(tied := standing.methods[: (ranks == ranks[0]).sum()]) > 1:
        return Markup("{}, {} tie for first{} ({}).").format(scope, _bold(tied), so_far, place)
    lead = standing.metric.sign * (standing.scores[first] - standing.scores[second]).mean()
    return Markup("{}, <b>{}</b> {} ({}), {} {} <b>{}</b> in mean {}, {}.").format(
        scope,
        first,
        ("is best" if standing.has_winner else "leads") + so_far,
        place,
        score(abs(lead)),
        "ahead of" if lead >= 0 else "behind",
        second,
        metric_name(standing.metric),
        "and the two can be told apart"
        if standing.has_winner
        else "but the two cannot be told apart",
    )


def _margin(comparison: Comparison, pair: PairedTest, is_adjusted: bool) -> Markup:
    if not pair.splits:
        return Markup(", but shares no finished split with <b>{}</b>").format(pair.rival)
    where = "" if comparison.has_leaders_splits(pair.rival) else _on_shared_splits(pair)
    if pair.lead == 0:
        return Markup(", but is level with <b>{}</b>{}").format(pair.rival, where)
    words = ", though it is {} behind <b>{}</b>{}" if pair.lead < 0 else ", {} ahead of <b>{}</b>{}"
    margin = Markup(words).format(score(abs(pair.lead)), pair.rival, where)
    if pair.verdict == "not tested":
        return margin + ", but there is too little data for a test"
    told = "but the two cannot" if pair.verdict == "not told apart" else "and the two can"
    evidence = f"{'adjusted ' if is_adjusted else ''}{p_equals(pair.adjusted_p)}"
    return margin + f", {told} be told apart ({evidence})"


def _further_rivals(runner_up: PairedTest, others: list[PairedTest]) -> Markup:
    """A method further down may vary too much, or lack too many splits, to be ruled out."""
    if lost := [pair for pair in others if pair.lead < 0]:
        worst = min(lost, key=lambda pair: pair.lead)
        return Markup("; <b>{}</b> is {} ahead of {}{}.").format(
            worst.rival, score(-worst.lead), worst.leader, _on_shared_splits(worst)
        )
    undecided = [pair for pair in others if pair.verdict != "leader better"]
    if not undecided or runner_up.verdict != "leader better":
        return Markup(".")
    return Markup("; it is not shown to beat <b>{}</b>.").format(undecided[0].rival)


def _on_shared_splits(pair: PairedTest) -> str:
    return f" on the {counted(pair.splits, 'split')} that both finished"


def _bold(names: list[str]) -> Markup:
    return Markup(listed([Markup("<b>{}</b>").format(name) for name in names], most=4))
