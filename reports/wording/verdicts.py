"""What to do about a data set, and the run's headline, for the page and for the terminal."""

from collections.abc import Sequence
from html import unescape

import numpy as np
from markupsafe import Markup

from chainforest.core.weighting.sums import effective_size
from reports.analysis.standings import Standing
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.wording.answers import dataset_answer, methods_without_score, overall_answer
from reports.wording.phrases import counted, listed, metric_name, one_line, score, seconds

FEW_TEST_ROWS = 30


def answer(study: Study, verdict: Verdict) -> Markup:
    if not verdict.nothing_learned:
        return dataset_answer(study)
    return _nothing_learned(study, verdict) + methods_without_score(study)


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
        if _has_too_few_rows(study, verdict):
            is_holdout = (study.plan["split"] == "holdout").all()
            return Markup("Add rows{}.").format(", or test on all with --folds" * bool(is_holdout))
        return Markup("Check the target and the columns, or add rows, before you export a model.")
    return _fastest(study, verdict)


def headline(judged: Sequence[tuple[Study, Verdict]], standings: Sequence[Standing]) -> Markup:
    studies = [study for study, _ in judged]
    if len(judged) == 1:
        return answer(*judged[0])
    if standings:
        return standing_answer(standings[0], judged)
    started = [pair for pair in judged if pair[0].comparison.leader is not None]
    if len(started) == 1:
        return Markup("On {}, {}").format(started[0][0].name, answer(*started[0]))
    yet = " yet" if any(study.waiting for study in studies) else ""
    if started and all(verdict.nothing_learned for _, verdict in started):
        return Markup("{}{} on any data set.").format(_opening(started), yet and " so far")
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
    ranked = [pair for pair in judged if pair[0].name in standing.scores.index]
    if not all(verdict.nothing_learned for _, verdict in ranked):
        return overall_answer(standing)
    return Markup("{}{} on any of {} {} data sets.").format(
        _opening(ranked), " so far" if standing.is_waiting else "", len(ranked), standing.kind_name
    )


def plain(sentence: Markup) -> str:
    """Brackets in names are escaped, so any tag here is one that we added."""
    return one_line(unescape(str(sentence).replace("<b>", "").replace("</b>", "")))


def _nothing_learned(study: Study, verdict: Verdict) -> Markup:
    scores, title = study.scored.set_index("method")["score"], metric_name(study.metric)
    opening = "Nothing was learned" + (" so far" if study.waiting else "")
    if _has_too_few_rows(study, verdict):
        rows = counted(_test_rows(study), "test row")
        opening = f"With only {rows}, nothing is proven"
        if study.weights is not None:
            opening = uneven_weights(_test_rows(study))
    elif verdict.ranks_rows:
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


def _has_too_few_rows(study: Study, verdict: Verdict) -> bool:
    """Whether a method is ahead of the baseline on so few rows that no score might pass."""
    comparison = study.comparison
    is_ahead = any(
        pair.rival == verdict.baseline and pair.lead > 0 for pair in comparison.paired_tests
    )
    is_whole = not (study.waiting or study.failed)
    return is_ahead and is_whole and 0 < _test_rows(study) < FEW_TEST_ROWS


def _test_rows(study: Study) -> int:
    """With weights, their effective size."""
    leaders_fits = next(iter(study.comparison.fits.values())).values()
    rows = np.unique(np.concatenate([fit.rows for fit in leaders_fits]))
    return len(rows) if study.weights is None else round(effective_size(study.weights[rows]))


def uneven_weights(size: float) -> str:
    return f"With weighted rows worth only {counted(round(size), 'equal row')}, nothing is proven"


def _opening(judged: Sequence[tuple[Study, Verdict]]) -> str:
    is_open = any(_has_too_few_rows(*pair) for pair in judged)
    return "Nothing is proven" if is_open else "Nothing was learned"


def _fastest(study: Study, verdict: Verdict) -> Markup:
    comparison, fastest = study.comparison, verdict.fastest
    tested = [pair for pair in comparison.paired_tests if pair.verdict != "not tested"]
    if fastest is None or not tested:
        return Markup()
    times = study.seconds
    if comparison.has_winner:
        return Markup(
            "Every other method is significantly worse, so <b>{}</b> is also the fastest good "
            "choice ({} s to fit)."
        ).format(fastest, seconds(times[fastest]))
    said = Markup("<b>{}</b> is {}the fastest method that is not significantly worse than the best")
    said = said.format(fastest, "also " * (fastest == comparison.leader))
    if verdict.passed_over:
        aside = Markup("Apart from {}, too weak on the test rows, ")
        said = aside.format(listed(verdict.passed_over, most=4)) + said
    if fastest == comparison.leader:
        return said + f" ({seconds(times[fastest])} s to fit)."
    [lead] = (pair.lead for pair in tested if pair.rival == fastest)
    gap = f"{score(lead)} behind" if lead else "level"
    return said + (
        f": it is {gap}, and takes {seconds(times[fastest])} s to fit, against "
        f"{seconds(times[comparison.leader])} s."
    )
