"""What to do about a data set, and the run's headline, for the page and for the terminal."""

from collections.abc import Sequence
from html import unescape

from markupsafe import Markup

from reports.analysis.standings import Standing
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.html.answers import absentees, dataset_answer, overall_answer
from reports.html.wording import metric_name, one_line, score, seconds


def answer(study: Study, verdict: Verdict) -> Markup:
    if not verdict.nothing_learned:
        return dataset_answer(study)
    return _nothing_learned(study, verdict) + absentees(study)


def advice(study: Study, verdict: Verdict) -> Markup:
    """The sentence after the answer."""
    if verdict.ranks_rows:
        area = study.board.set_index("method").loc[verdict.ranks_rows, "roc_auc"]
        return Markup(
            "Yet <b>{}</b> ranks the rows better than chance (ROC AUC {}), so another metric or "
            "threshold may suit this data."
        ).format(verdict.ranks_rows, score(area))
    if verdict.nothing_learned:
        if study.waiting:
            return Markup()
        return Markup("Check the target and the columns, or add rows, before you export a model.")
    return _fastest(study, verdict)


def headline(judged: Sequence[tuple[Study, Verdict]], standings: Sequence[Standing]) -> Markup:
    studies = [study for study, _ in judged]
    if len(judged) == 1:
        return answer(*judged[0])
    if standings:
        return standing_answer(standings[0], judged)
    started = [own for own in judged if own[0].comparison.leader is not None]
    if len(started) == 1:
        return Markup("On {}, {}").format(started[0][0].name, answer(*started[0]))
    yet = " yet" if any(study.waiting for study in studies) else ""
    if started and all(verdict.nothing_learned for _, verdict in started):
        return Markup("Nothing was learned{} on any data set.").format(yet and " so far")
    if started:
        cause = "that needs data sets of one kind and metric on which the same methods finished"
        return Markup("There is no overall answer{}: {}.").format(yet, cause)
    if any(study.board["finished"].any() for study in studies):
        cause = "no method has a value of the metric that ranks them"
        return Markup("There is no answer{}: {}.").format(yet, cause)
    if any(study.failed for study in studies) and not yet:
        return Markup("There is no answer: every fit failed.")
    return Markup("There is no answer yet: no fit has finished.")


def standing_answer(standing: Standing, judged: Sequence[tuple[Study, Verdict]]) -> Markup:
    verdicts = [verdict for study, verdict in judged if study.name in standing.scores.index]
    if not all(verdict.nothing_learned for verdict in verdicts):
        return overall_answer(standing)
    return Markup("Nothing was learned{} on any of {} {} data sets.").format(
        " so far" if standing.is_waiting else "", len(verdicts), standing.kind
    )


def plain(sentence: Markup) -> str:
    """A name's own brackets are escaped, so these tags are ours."""
    return one_line(unescape(str(sentence).replace("<b>", "").replace("</b>", "")))


def _nothing_learned(study: Study, verdict: Verdict) -> Markup:
    scores, title = study.scored.set_index("method")["score"], metric_name(study.metric)
    opening = "Nothing was learned" + (" so far" if study.waiting else "")
    if verdict.ranks_rows:
        opening += f" that shows in {title}"
    best = Markup("The best score, {} by {}").format(
        score(scores[verdict.contender]), verdict.contender
    )
    if verdict.only_chance:
        words = Markup("{}: no method's {} is shown to beat guessing. {}, could be luck.")
        return words.format(opening, title, best)
    bar = Markup("<b>{}</b> ({} {})").format(
        verdict.baseline, title, score(scores[verdict.baseline])
    )
    if study.sign * (scores[verdict.contender] - scores[verdict.baseline]) <= 0:
        return Markup("{}: no method beats {}.").format(opening, bar)
    return Markup("{}: no method is shown to beat {}. {}, could be luck.").format(
        opening, bar, best
    )


def _fastest(study: Study, verdict: Verdict) -> Markup:
    comparison, fastest = study.comparison, verdict.fastest
    tested = [duel for duel in comparison.duels if duel.verdict != "not tested"]
    if fastest is None or not tested:
        return Markup()
    times = study.board.set_index("method")["fit_seconds"]
    if comparison.has_winner:
        return Markup(
            "Every other method is significantly worse, so <b>{}</b> is also the fastest good "
            "choice ({} s to fit)."
        ).format(fastest, seconds(times[fastest]))
    words = Markup(
        "<b>{}</b> is {}the fastest method that is not significantly worse than the best"
    )
    if fastest == comparison.leader:
        return words.format(fastest, "also ") + f" ({seconds(times[fastest])} s to fit)."
    [lead] = (duel.lead for duel in tested if duel.rival == fastest)
    gap = f"{score(lead)} behind" if lead else "level"
    return words.format(fastest, "") + (
        f": it is {gap}, and takes {seconds(times[fastest])} s to fit, against "
        f"{seconds(times[comparison.leader])} s."
    )
