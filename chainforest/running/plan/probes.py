"""On large data, a costly member must first show on a sample of the rows that it adds something."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainforest.data.splitter import Splitter
from chainforest.running.estimators.contenders import Contender
from chainforest.running.plan.estimates import REMEDY, CostEstimator, duration
from chainforest.running.plan.tasks import MISSED_BUDGET, Plan, Probe, Skipped, Task

SAMPLE_ROWS, MOST_HELD_CELLS, FEWEST_HELD = 4000, 20_000, 2000
# A member is costly past the first if twice the rows take it STEEP times as long. Otherwise it is
# costly only past the second, and past all the cheaper members together: a sample undersells it.
STEEP_SECONDS, LINEAR_SECONDS, STEEP = 30, 240, 3.5
CHEAP_SHARE = 0.1  # of the costly members' time, for the cheap ones' fits on the sample
GAIN_PER_MINUTE = 0.003  # the share of the pooled loss that a costly member must save


@dataclass(frozen=True)
class Findings:
    """`gains` lacks a member that could not be judged, as a fit failed."""

    gains: Mapping[str, float]
    seconds: float


def costly_members(
    seconds: Mapping[Contender, float], named: Collection[str], costs: CostEstimator
) -> dict[str, float]:
    """Those to probe, given the seconds of all the untuned fits of each member."""
    if not costs.is_large:
        return {}
    found, rows = {}, len(costs.train)
    for member, total in seconds.items():
        is_steep = costs.cost(member).seconds > STEEP * costs.cost(member, rows // 2).seconds
        cheaper = sum(other for other in seconds.values() if other < total)
        least = STEEP_SECONDS if is_steep else max(LINEAR_SECONDS, cheaper)
        is_exempt = member.method.leads or member.method.preferred or member.name in named
        if total > least and not is_exempt:
            found[member.name] = total
    return found


def with_probe(ensemble: Task, costly: Mapping[str, float], costs: CostEstimator) -> Task:
    """The sample comes from both sides of an inner fold, so it keeps groups and time order."""
    if not costly:
        return ensemble
    fold, y, random = ensemble.folds[-1], ensemble.rows.data.y, np.random.default_rng(ensemble.seed)
    held = max(MOST_HELD_CELLS // fold.target.size, FEWEST_HELD)
    rows = replace(
        fold,
        train=_sample(fold.train, y, SAMPLE_ROWS, random),
        held=_sample(fold.held, y, held, random),
    )
    if not all(np.ptp(y[side], axis=0).any() for side in (rows.train, rows.held)):
        return ensemble  # a sample of one class judges nothing
    members = [
        replace(m, rows=rows, validation=None, rule=None, folds=(), cut_folds=(), estimate=seconds)
        for m in ensemble.members
        if m.contender.method.cost
        for seconds in [costs.cost(m.contender, SAMPLE_ROWS, m.contender.in_folds).seconds]
    ]
    others = [member for member in members if member.contender.name not in costly]
    if not (cheap := _cheapest(others, CHEAP_SHARE * sum(costly.values()))):
        return ensemble
    judged = [member for member in members if member not in others]
    task = replace(
        ensemble, rows=rows, folds=(), cut_folds=(), members=(*cheap, *judged), left_out={}
    )
    return replace(ensemble, probe=Probe(task, costly))


def _sample(rows: np.ndarray, y: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """In the proportions of the classes or labels."""
    if len(rows) <= count:
        return rows
    return rows[Splitter(y[rows]).holdout(count / len(rows), random)[1]]


def _cheapest(members: Sequence[Task], seconds: float) -> list[Task]:
    """The leading ones, and as many more as the seconds allow."""
    ordered = sorted(members, key=lambda m: (not m.contender.method.leads, m.estimate))
    totals = np.cumsum([member.estimate for member in ordered])
    pairs = zip(ordered, totals, strict=True)
    return [member for member, total in pairs if member.contender.method.leads or total <= seconds]


def after_probes(
    plan: Plan, findings: Callable[[Probe], Findings | None], late: Callable[[Task], Skipped]
) -> Plan:
    """Without the members that add too little, or whose probe has no findings for lack of time.

    Each split has a probe of its own, since one's training rows are another's test rows. Compared
    methods need the same splits, so the first split says whether a member is also a row.
    """
    changed: dict[Task | Skipped, Task | Skipped] = {}
    first: dict[tuple[str, str], Task] = {}
    for row in plan:
        if isinstance(row, Task) and row.members:
            judged = _judged(row, row.probe, findings(row.probe)) if row.probe else row
            changed[row] = judged
            first.setdefault(row.group, judged)
    wanted = {member.group for task in first.values() for member in task.members}
    unwanted = {
        (dataset, name): task
        for (dataset, _), task in first.items()
        for name in task.left_out
        if (dataset, name) not in wanted
    }
    for row in plan:
        if isinstance(row, Task) and (task := unwanted.get(row.group)):
            reason = f"{task.left_out[row.contender.name]}; {REMEDY}"
            skipped = Skipped(row.goal, row.contender.name, row.split, reason, row)
            changed[row] = skipped if task.probe else late(row)
    return [changed.get(row, row) for row in plan]


def _judged(ensemble: Task, probe: Probe, found: Findings | None) -> Task:
    if found is None:
        return replace(ensemble.without(dict.fromkeys(probe.costly, MISSED_BUDGET)), probe=None)
    reasons = {
        name: (
            f"on a sample of {len(probe.task.rows.train):,} rows it saved {max(gain, 0):.2%} of "
            f"the pooled loss, too little for about {duration(probe.costly[name])} on one core"
        )
        for name, gain in found.gains.items()
        if gain < GAIN_PER_MINUTE * probe.costly[name] / 60
    }
    return replace(ensemble.without(reasons), probe=replace(probe, seconds=found.seconds))
