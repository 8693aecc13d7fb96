"""The sentences that the page opens with."""

from markupsafe import Markup

from reports.comparison import Duel
from reports.standings import Standing
from reports.study import Study
from reports.wording import counted, metric_name, p_equals, score


def dataset_answer(study: Study) -> Markup:
    comparison = study.comparison
    if study.board.empty:
        return Markup("There is no answer: no method of this run suits the data.")
    if comparison.leader is None:
        if study.failed and not study.waiting:
            return Markup("There is no answer: every fit failed.")
        return Markup("There is no answer yet: no fit has finished.")
    best = f"{metric_name(study.metric)} {score(study.scored['score'].iloc[0])}"
    so_far = " so far" if study.waiting else ""
    if not comparison.duels:
        return Markup("<b>{}</b> is the only method with a result{} ({}).").format(
            comparison.leader, so_far, best
        )
    duel = comparison.duels[0]
    if duel.lead == 0:
        return Markup("<b>{}</b> and <b>{}</b> tie for first{} ({}).").format(
            duel.leader, duel.rival, so_far, best
        )
    standing = "is best" if comparison.has_winner else "leads"
    opening = Markup("<b>{}</b> {}{} ({})").format(duel.leader, standing, so_far, best)
    return opening + _margin(duel, is_adjusted=len(comparison.duels) > 1) + _doubt(comparison.duels)


def overall_answer(standing: Standing) -> Markup:
    (first, second, *_), ranks = standing.methods, standing.ranking.mean_ranks
    scope = f"Over {len(standing.scores)} {standing.kind} data sets"
    if standing.shared_methods_only:
        scope += f" and {len(standing.methods)} methods that they share"
    place = f"mean rank {ranks[0]:.2f} of {len(ranks)}"
    if ranks[0] == ranks[1]:
        opening = Markup("{}, <b>{}</b> and <b>{}</b> tie for first ({}).")
        return opening.format(scope, first, second, place)
    lead = standing.sign * (standing.scores[first] - standing.scores[second]).mean()
    return Markup("{}, <b>{}</b> {} ({}), {} {} <b>{}</b> in mean {}, {}.").format(
        scope,
        first,
        "is best" if standing.has_winner else "leads",
        place,
        score(abs(lead)),
        "ahead of" if lead >= 0 else "behind",
        second,
        metric_name(standing.metric),
        "and the two can be told apart"
        if standing.has_winner
        else "but the two cannot be told apart",
    )


def _margin(duel: Duel, is_adjusted: bool) -> Markup:
    if not duel.splits:
        return Markup(", but shares no finished split with <b>{}</b>").format(duel.rival)
    if duel.lead < 0:
        margin = Markup(", though it is {} behind <b>{}</b> on the {} that both finished").format(
            score(-duel.lead), duel.rival, counted(duel.splits, "split")
        )
    else:
        margin = Markup(", {} ahead of <b>{}</b>").format(score(duel.lead), duel.rival)
    if duel.verdict == "not tested":
        return margin + ", but there is too little data for a test"
    told = "but the two cannot" if duel.verdict == "not told apart" else "and the two can"
    evidence = f"{'adjusted ' if is_adjusted else ''}{p_equals(duel.adjusted_p)}"
    return margin + f", {told} be told apart ({evidence})"


def _doubt(duels: list[Duel]) -> Markup:
    """A method further down may be too unsteady, or too unfinished, to be ruled out."""
    open_duels = [duel for duel in duels if duel.verdict != "leader better"]
    if not open_duels or open_duels[0] is duels[0]:
        return Markup(".")
    return Markup("; it is not shown to beat <b>{}</b>.").format(open_duels[0].rival)
