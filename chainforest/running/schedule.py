"""Within a budget: which untuned work to start, and in what order."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from chainforest.budget import Deadline
from chainforest.running.tasks import Folding, Task

Work = Task | Folding
SplitName = tuple[str, str, int]

# The share of its estimate that must be left. Estimates are rough, so a method gets the benefit of
# the doubt, and a further split does not. What was refused gets a last try if time remains.
FOR_A_METHOD, FOR_A_SPLIT, LAST_TRY = 0.5, 1.0, 0.1


def split_of(task: Task) -> SplitName:
    return task.rows.data.name, task.split.name, task.split.repeat


@dataclass(eq=False)
class Schedule:
    """The leading methods go first, split by split. The rest follow, on the splits that those got.

    `tasks` are all those of the plan, finished or not. `splits` collects the admitted ones.
    """

    tasks: Sequence[Task]
    deadline: Deadline
    splits: set[SplitName] = field(default_factory=set)

    def leading(self, dataset: str) -> list[str]:
        """The cheap and strong methods. If the run has none, the one that would come next."""
        ordered = self._ordered(dataset)
        first = [task.contender.name for task in ordered if task.contender.method.leads]
        rest = [task.contender.name for task in ordered if not task.contender.method.leads]
        return first + rest[: not set(first) - {"majority"}]

    def admitted(self, work: list[Work], workers: int, finished: Container[str]) -> Iterator[Work]:
        """Each is judged when it is asked for, against what was started and has not `finished`."""
        waiting: dict[tuple[SplitName, str], list[Work]] = defaultdict(list)
        for own in sorted(work, key=lambda own: isinstance(own, Folding)):
            task = own.member if isinstance(own, Folding) else own
            waiting[split_of(task), task.contender.name].append(own)
        started: list[Work] = []

        def admit(places: list[tuple[SplitName, str]], share: float) -> list[Work] | None:
            wanted = [own for place in places for own in waiting[place]]
            started[:] = [own for own in started if own.key not in finished]
            ahead = 0 if share == LAST_TRY else sum(sum(own.estimates) for own in started) / 2
            fits = [share * seconds for own in wanted for seconds in own.estimates]
            if fits and max(*fits, (ahead + sum(fits)) / workers) > self.deadline.left:
                return None
            started.extend(wanted)
            for place in places:
                del waiting[place]
            return wanted

        splits: dict[str, list[SplitName]] = defaultdict(list)
        for split in dict.fromkeys(map(split_of, self.tasks)):
            splits[split[0]].append(split)
        methods: dict[str, list[str]] = {dataset: [] for dataset in splits}
        leading = {dataset: self.leading(dataset) for dataset in splits}

        def add_method(dataset: str, name: str, share: float) -> list[Work]:
            places = [(split, name) for split in splits[dataset] if split in self.splits]
            if name in methods[dataset] or (found := admit(places, share)) is None:
                return []
            methods[dataset].append(name)
            return found

        def add_splits(share: float, into: set[SplitName]) -> Iterator[Work]:
            for place in range(1, max(map(len, splits.values()))):
                for dataset, own in splits.items():
                    if place < len(own) and own[place] not in into and own[place - 1] in into:
                        found = admit([(own[place], name) for name in methods[dataset]], share)
                        if found is not None:
                            into.add(own[place])
                            yield from found

        self.splits |= {own[0] for own in splits.values()}
        order = sorted(
            (place, number, dataset, task.contender.name)
            for number, dataset in enumerate(splits)
            for place, task in enumerate(self._ordered(dataset))
        )
        for *_, dataset, name in order:
            if name in leading[dataset]:
                yield from add_method(dataset, name, FOR_A_METHOD)
        yield from add_splits(FOR_A_SPLIT, self.splits)
        for share in (FOR_A_METHOD, LAST_TRY):
            for *_, dataset, name in order:
                yield from add_method(dataset, name, share)
        yield from add_splits(LAST_TRY, set(self.splits))

    def _ordered(self, dataset: str) -> list[Task]:
        """A task of each method. Those with no estimate are the user's own, and so are wanted."""
        own = [task for task in self.tasks if task.rows.data.name == dataset]
        members = {member.contender.name for task in own for member in task.members}
        return sorted(
            {task.contender.name: task for task in own if not task.members}.values(),
            key=lambda task: (
                0 if task.contender.method.leads else 1 if task.contender.name in members else 2,
                task.estimate or 0,
            ),
        )
