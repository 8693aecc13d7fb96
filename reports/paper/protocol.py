"""The paragraph that describes a run's protocol."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from chainforest.core.measures.costs import costs_in_words
from chainforest.core.statistics.bootstrap import RESAMPLES
from chainforest.core.statistics.comparison import BOOTSTRAP, CORRECTED_T
from reports.analysis.standings import Standing
from reports.analysis.study import Study
from reports.wording.doubts import doubts_for_paper
from reports.wording.phrases import counted, listed, setting
from reports.wording.splits import kept_together, left_out_ids, time_order, weighting

_ALL = 10**6  # a protocol leaves no name out


def protocol(
    experiment: Mapping[str, Any],
    versions: Mapping[str, str],
    studies: Sequence[Study],
    standings: Sequence[Standing],
) -> str:
    """Empty until a fit has finished. What a damaged manifest has lost is left unsaid."""
    unscored = [study.name for study in studies if study.scored.empty and len(study.plan)]
    studies = [study for study in studies if len(study.scored)]
    if not studies:
        return ""
    methods = list(dict.fromkeys(name for study in studies for name in study.scored["method"]))
    is_uneven = any(len(study.scored) < len(methods) for study in studies)
    sentences = [
        f"We compared {counted(len(methods), 'method')} ({listed(methods, _ALL)}) on "
        f"{counted(len(studies), 'data set')}.",
        *["Not every method has a result on every data set."] * is_uneven,
        *[f"There is no result on {listed(unscored, _ALL)}."] * bool(unscored),
        *_splits(studies),
        *doubts_for_paper(studies),
        "All methods had the same splits, and encoders were fitted on training rows alone.",
        *([f"The seed was {experiment['seed']}."] if "seed" in experiment else []),
        *_given_settings(experiment, methods),
        *_fitting(experiment, studies),
        *_limits(experiment, studies),
        *_tests(studies, standings),
    ]
    if versions:
        sentences.append(f"We used {listed([' '.join(item) for item in versions.items()], _ALL)}.")
    return " ".join(sentences)


def _splits(studies: Sequence[Study]) -> Iterator[str]:
    alike = defaultdict(list)
    for study in studies:
        metric = study.metric.title
        if study.metric.of_positive and study.positive is not None:
            metric += f" for class '{study.positive}'"
        if costs := costs_in_words(study.metric, study.kind == "multi-label"):
            metric += f" ({costs.removesuffix('.')})"
        alike[metric, _scheme(study), left_out_ids(study)].append(study.name)
    for (metric, scheme, ids), names in alike.items():
        yield f"On {listed(names, _ALL)}, we measured {metric} {scheme}. {ids}".rstrip()


def _scheme(study: Study) -> str:
    splits, order = study.splits, time_order(study)
    names, repeats = splits["split"].unique(), splits["repeat"].nunique()
    share = splits["test_rows"].mean() / study.rows
    scheme = {
        "test": "on the data set's own test rows",
        "holdout": f"on a stratified random holdout of {share:.0%} of the rows",
        "time": f"on the last {share:.0%} of the rows {order}",
    }.get(names[0]) or (
        f"on {len(names)} folds {order}, each after all its training rows"
        if order
        else f"by stratified {len(names)}-fold cross-validation"
    )
    if study.folds_from:
        scheme = f"on {counted(len(names), 'fold')} from {study.folds_from}"
    kept = {
        "groups": ", keeping groups of rows whole",
        "copies": ", never training on a copy of a test row",
    }
    scheme += "".join(kept[unit] for unit in kept_together(study))
    if repeats > 1 and not study.folds_from:
        scheme += f", repeated with {repeats} seeds"
    if weighting(study):
        scheme += f", with the rows {weighting(study)}"
    scored = len(set().union(*study.comparison.fits.values()))
    return scheme + (f" ({scored} of the {len(splits)} splits have results)") * (
        scored < len(splits)
    )


def _given_settings(experiment: Mapping[str, Any], methods: Sequence[str]) -> Iterator[str]:
    alike = defaultdict(list)
    for entry in experiment.get("methods") or ():
        settings = ["the paper's settings"] * entry.get("paper", False)
        params = entry.get("params", {})
        settings += [f"{name} = {setting(value)}" for name, value in params.items()]
        if settings and (title := entry.get("name") or entry["method"]) in methods:
            alike[listed(settings, _ALL)].append(title)
    for given, titles in alike.items():
        yield f"We gave {listed(list(dict.fromkeys(titles)), _ALL)} {given}."


def _fitting(experiment: Mapping[str, Any], studies: Sequence[Study]) -> Iterator[str]:
    tuned = list(dict.fromkeys(name for study in studies for name in study.trials["method"]))
    if tuned:
        searches = ["method", "split", "repeat"]
        counts = {size for study in studies for size in study.trials.groupby(searches).size()}
        trials = f"{min(counts)} to " * (len(counts) > 1) + counted(max(counts), "trial")
        share = experiment.get("tuning", {}).get("validation")
        yield (
            f"On each split, we tuned {listed(tuned, _ALL)} with {trials} of Optuna's TPE, the "
            f"defaults first, validating on {f'{share:.0%}' if share else 'a part'} of the "
            "training rows, and refitted the best setting on all of them."
        )
    else:
        yield "We ran no search over the methods' settings."
    yield "Any setting that a method chooses by itself was chosen on its training rows."
    if any(study.board["rule_splits"].any() for study in studies):
        yield "Thresholds and other decision rules were chosen on training rows alone."
    if any(study.results["ensemble"].notna().any() for study in studies):
        yield "Ensembles learned from their members' out-of-fold predictions on the training rows."


def _limits(experiment: Mapping[str, Any], studies: Sequence[Study]) -> Iterator[str]:
    resources = experiment.get("resources", {})
    budget, limit = resources.get("budget"), resources.get("time_limit")
    if budget:
        yield f"The run had a budget of {budget:g} seconds, and left out what did not fit in it."
    if limit:
        yield f"Each fit was allowed {limit:g} seconds."
    if "resources" in experiment and not budget and not limit:
        yield "There was no time budget."
    if missing := sum(study.failed + study.waiting for study in studies):
        yield f"{counted(missing, 'fit')} failed or did not finish."


def _tests(studies: Sequence[Study], standings: Sequence[Standing]) -> Iterator[str]:
    used = {pair.test for study in studies for pair in study.comparison.paired_tests}
    tests = {
        BOOTSTRAP: f"a paired bootstrap of the test rows ({RESAMPLES:,} resamples)",
        CORRECTED_T: "Nadeau and Bengio's corrected resampled t-test",
    }
    named = [words for test, words in tests.items() if test in used]
    if len(named) == 2:
        named = [f"{named[0]} where there was one test set", f"{named[1]} elsewhere"]
    if named:
        yield (
            f"Differences were tested at the 5% level with {listed(named)}, and p-values have "
            "Holm's adjustment over all pairs of methods on a data set."
        )
    units = {"groups": "the rows of a group", "copies": "the copies of a row"}
    drawn = [
        words for unit, words in units.items() if any(unit in s.kept_together for s in studies)
    ]
    if any(study.comparison.time_ranks is not None for study in studies):
        drawn.append("blocks of neighbouring rows in time")
    if BOOTSTRAP in used and drawn:
        yield f"The bootstrap drew {listed(drawn)} together."
    across = {
        "the sign test"
        if len(standing.methods) == 2
        else "Friedman's test with Nemenyi's critical difference"
        for standing in standings
    }
    if across:
        yield f"Across data sets, ranks were compared by {listed(sorted(across))}."
