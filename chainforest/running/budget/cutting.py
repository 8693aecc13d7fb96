"""Run as much of a plan as a budget allows, and cut the plan down to a fair comparison."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from chainforest import method_costs as costs
from chainforest.budget import LATE, Deadline
from chainforest.running.budget.schedule import Schedule, SplitName, split_of
from chainforest.running.execute.results import TaskNode, members_of
from chainforest.running.plan.tasks import MISSED_BUDGET, Plan, Skipped, Task

Has = Callable[[TaskNode], bool]  # whether a node has ended

FIRST_TRIALS, TRIALS_FACTOR = 4, 4
# For ending Ray, and for the tables and the report: at least, and for each data set, task and cell.
CLOSING_SECONDS, PER_DATASET, PER_TASK, PER_ROW, PER_CELL = 5.0, 1.2, 0.03, 3e-6, 4e-7
CLOSING_SHARE = 0.4  # the most of the budget that is kept back for those


def trial_counts(trials: int) -> list[int]:
    """All methods reach one count before any goes on to the next."""
    counts = [0, FIRST_TRIALS]
    while counts[-1] < trials:
        counts.append(counts[-1] * TRIALS_FACTOR)
    return [*counts[:-1], trials] if trials > 1 else [trials]


def schedule_for(plan: Plan, deadline: Deadline, finished: Container[str]) -> Schedule:
    """Its deadline keeps time for the ensembles and the report, on as many splits as it can."""
    by_dataset = _by_split(task for task in plan if isinstance(task, Task))
    seconds, kept = PER_DATASET * len(by_dataset), set[Task]()
    in_turn = zip_longest(*(by_split.values() for by_split in by_dataset.values()))
    for place, splits in enumerate(in_turn):
        tasks = [task for split in splits for task in split or ()]
        more = sum(_closing_seconds(task, task.key in finished) for task in tasks)
        are_combined = all(task.key in finished for task in tasks if task.members)
        if place and seconds + more > CLOSING_SHARE * deadline.seconds and not are_combined:
            break
        seconds += more
        kept.update(tasks)
    until = deadline.earlier(CLOSING_SECONDS + min(seconds, CLOSING_SHARE * deadline.seconds))
    return Schedule([task for task in plan if isinstance(task, Task) and task in kept], until)


def _closing_seconds(task: Task, is_finished: bool) -> float:
    rows, target = len(task.rows.held), task.rows.target
    seconds = PER_TASK + rows * (PER_ROW + PER_CELL * target.size)
    if task.members and not is_finished:
        learned = sum(len(fold.held) for fold in task.folds)
        seconds += costs.combining(learned, rows, target.size, target.is_multi_label)
    return seconds


def _by_split(tasks: Iterable[Task]) -> dict[str, dict[SplitName, list[Task]]]:
    found: dict[str, dict[SplitName, list[Task]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        found[task.rows.data.name][split_of(task)].append(task)
    return found


def is_whole(plan: Plan, has: Has) -> bool:
    """Whether all has ended, apart from the ensembles' last step."""
    tasks = (task for task in plan if isinstance(task, Task))
    return all(all(map(has, members_of(t))) if t.members else has(TaskNode(t)) for t in tasks)


def cut(plan: Plan, has: Has, schedule: Schedule) -> Plan:
    """Keep the methods that finished the same splits, and ensembles of the same members on each."""
    kept: dict[SplitName, set[tuple[str, ...]]] = {}
    for dataset, splits in _by_split(schedule.tasks).items():
        done = {split: set(_done(tasks, has)) for split, tasks in splits.items()}
        first = next(iter(done.values()))
        leading = {names for names in first if names[-1] in schedule.leading(dataset)}
        whole = [
            names for split, names in done.items() if split in schedule.splits and names >= leading
        ]
        shared = first.intersection(*whole)
        kept |= {split: shared for split, names in done.items() if shared and names >= shared}
    return [_within(row, kept, schedule.deadline) if isinstance(row, Task) else row for row in plan]


def late(task: Task, deadline: Deadline) -> Skipped:
    reason = f"{LATE} {deadline}; run again with more time to go on"
    return Skipped(task.goal, task.contender.name, task.split, reason, is_late=True)


def like(plan: Plan, model: Plan) -> Plan:
    """`plan`, without the rows and members that `model` was cut by. They differ in their trials."""
    rows: Plan = []
    for row, kept in zip(plan, model, strict=True):
        if isinstance(kept, Task) and (task := row if isinstance(row, Task) else row.costly):
            names = {member.contender.name for member in kept.members}
            members = tuple(member for member in task.members if member.contender.name in names)
            kept = replace(task, members=members, left_out=kept.left_out, probe=kept.probe)
        rows.append(kept)
    return rows


def _done(tasks: list[Task], has: Has) -> Iterator[tuple[str, ...]]:
    """Each finished method's name, and each finished member's name after its ensemble's.

    A member that the split's probe left out has nothing to finish.
    """
    for task in tasks:
        if not task.members and has(TaskNode(task)):
            yield (task.contender.name,)
        for member in members_of(task):
            if has(TaskNode(member.task)) and has(member):
                yield task.contender.name, member.task.contender.name
        if task.probe:
            yield from ((task.contender.name, n) for n in task.probe.costly if n in task.left_out)


def _within(
    task: Task, kept: dict[SplitName, set[tuple[str, ...]]], deadline: Deadline
) -> Task | Skipped:
    shared, name = kept.get(split_of(task), set()), task.contender.name
    missing = [m.contender.name for m in task.members if (name, m.contender.name) not in shared]
    if len(missing) < len(task.members):
        return task.without(dict.fromkeys(missing, MISSED_BUDGET))
    return task if (name,) in shared else late(task, deadline)
