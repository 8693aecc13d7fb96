"""Within a budget: which untuned work to start, and in what order."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import chain, zip_longest

from chainforest.budget import Deadline
from chainforest.running.execute.results import MemberNode, TaskNode
from chainforest.running.plan.tasks import Task

SplitName = tuple[str, str, int]

# The share of its estimate that must be left. Estimates are rough, so a method gets the benefit of
# the doubt, and a further split does not. What was refused gets a last try if time remains.
FOR_A_METHOD, FOR_A_SPLIT, LAST_TRY = 0.5, 1.0, 0.1
# A user's estimator has no estimate. It is put in order as if it took this share of the budget.
UNKNOWN_SHARE = 0.1


def split_of(task: Task) -> SplitName:
    return task.rows.data.name, task.split.name, task.split.repeat


class Schedule:
    """The leading methods go first, split by split. The rest follow, on the splits that those got.

    `tasks` are all those of the plan, finished or not. `splits` collects the admitted ones.
    Unless the executor `can_stop` a fit, nothing gets a last try.
    """

    def __init__(self, tasks: Sequence[Task], deadline: Deadline, can_stop: bool = True) -> None:
        self.tasks, self.deadline, self.can_stop = tasks, deadline, can_stop
        by_dataset: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            by_dataset[task.rows.data.name].append(task)
        self._planned = {
            name: [*dict.fromkeys(map(split_of, group))] for name, group in by_dataset.items()
        }
        self._ordered = {name: _in_order(group, deadline) for name, group in by_dataset.items()}
        self._methods: dict[str, list[str]] = defaultdict(list)
        self.splits = {splits[0] for splits in self._planned.values()}

    def leading(self, dataset: str) -> list[str]:
        """The cheap and strong methods. If the run has none, the one that would come next."""
        first = [t.contender.name for t in self._ordered[dataset] if t.contender.method.leads]
        rest = [t.contender.name for t in self._ordered[dataset] if not t.contender.method.leads]
        return first if set(first) - {"majority"} else first + rest[:1]

    def admitted(
        self, work: list[TaskNode], workers: Callable[[], int], finished: Container[str]
    ) -> Iterator[TaskNode]:
        """Each is judged when it is asked for, against what was started and has not `finished`."""
        queue = _Queue(work, workers, finished, self.deadline)
        in_turn = list(filter(None, chain(*zip_longest(*self._ordered.values()))))
        for task in in_turn:
            if task.contender.name in self.leading(task.rows.data.name):
                yield from self._method(queue, task, FOR_A_METHOD)
        yield from self._further_splits(queue, self.splits, FOR_A_SPLIT)
        for share in (FOR_A_METHOD, LAST_TRY) if self.can_stop else (FOR_A_METHOD,):
            for task in in_turn:
                yield from self._method(queue, task, share)
        # These count only if every method finishes them, so they stay out of `splits`.
        yield from self._further_splits(queue, set(self.splits), LAST_TRY)

    def _method(self, queue: "_Queue", task: Task, share: float) -> list[TaskNode]:
        dataset, name = task.group
        places = [(split, name) for split in self._planned[dataset] if split in self.splits]
        if name in self._methods[dataset] or (found := queue.take(places, share)) is None:
            return []
        self._methods[dataset].append(name)
        return found

    def _further_splits(
        self, queue: "_Queue", into: set[SplitName], share: float
    ) -> Iterator[TaskNode]:
        for split in filter(None, chain(*zip_longest(*self._planned.values()))):
            places = [(split, name) for name in self._methods[split[0]]]
            if places and split not in into and (found := queue.take(places, share)) is not None:
                into.add(split)
                yield from found


class _Queue:
    def __init__(
        self,
        work: list[TaskNode],
        workers: Callable[[], int],
        finished: Container[str],
        deadline: Deadline,
    ) -> None:
        self.workers, self.finished, self.deadline = workers, finished, deadline
        self.started: list[TaskNode] = []
        self.waiting: dict[tuple[SplitName, str], list[TaskNode]] = defaultdict(list)
        for node in sorted(work, key=lambda node: isinstance(node, MemberNode)):
            self.waiting[split_of(node.task), node.task.contender.name].append(node)

    def take(self, places: list[tuple[SplitName, str]], share: float) -> list[TaskNode] | None:
        """The work of these splits and methods, or None if `share` of it is more than fits."""
        wanted = [node for place in places for node in self.waiting[place]]
        self.started = [node for node in self.started if node.key not in self.finished]
        # On average, half of what has started is still to do.
        ahead = 0 if share == LAST_TRY else sum(sum(node.estimates) for node in self.started) / 2
        fits = [share * seconds for node in wanted for seconds in node.estimates]
        if fits and max(*fits, (ahead + sum(fits)) / self.workers()) > self.deadline.left:
            return None
        self.started += wanted
        for place in places:
            del self.waiting[place]
        return wanted


def _in_order(tasks: list[Task], deadline: Deadline) -> list[Task]:
    """A task of each method."""
    unknown = UNKNOWN_SHARE * deadline.seconds / len(set(map(split_of, tasks)))
    members = {member.contender.name for task in tasks for member in task.members}

    def place(task: Task) -> tuple[int, float]:
        rank = 0 if task.contender.method.leads else 1 if task.contender.name in members else 2
        return rank, unknown if task.estimate is None else task.estimate

    methods = {t.contender.name: t for task in tasks for t in task.members or [task]}
    return sorted(methods.values(), key=place)
