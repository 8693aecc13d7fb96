"""Live progress with an estimate of the time left; plain lines when output is not a terminal."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from chainforest.budget import Deadline

Group = tuple[str, str]  # a data set, and the method or other kind of work done on it
Unit = tuple[object, ...]  # the name of a task of a run, or of a step of `fit`
ESTIMATE_SECONDS = 1.0


class Count:
    """The units of work that the plan announced. One count lasts through all of a run's stages."""

    def __init__(self, units: Iterable[Unit] = ()) -> None:
        self.units = frozenset(units)
        self.left = set(self.units)
        self._unit_of: dict[str, Unit] = {}

    @property
    def done(self) -> int:
        return len(self.units) - len(self.left)

    @property
    def has_later_stage(self) -> bool:
        return not self.left.issubset(self._unit_of.values())

    def expect(self, unit_of: Mapping[str, Unit]) -> None:
        """Each of these units is done when the node with its key ends."""
        self._unit_of = dict(unit_of)

    def leave(self, units: Iterable[Unit]) -> None:
        """All the others are done, or no longer needed. What was done stays done."""
        self.left.intersection_update(units)

    def end(self, key: str) -> None:
        if unit := self._unit_of.get(key):
            self.left.discard(unit)


class Progress:
    """Shows the `count`, with a line for each node whose key is in `steps`.

    The time left is that of the steps, of which those of one group take about equally long.
    """

    def __init__(
        self,
        steps: Mapping[str, Group],
        workers: Callable[[], int] = lambda: 1,
        quiet: bool = True,
        deadline: Deadline | None = None,
        count: Count | None = None,
    ) -> None:
        self.steps, self.left = dict(steps), Counter(steps.values())
        self.workers, self.deadline, self.count = workers, deadline, count or Count()
        self._seconds: dict[object, list[float]] = defaultdict(lambda: [0.0, 0])
        self._estimate, self._estimated_at = "", -ESTIMATE_SECONDS
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        total = len(self.count.units) or None  # a run's probes come before its plan is known
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            *([bars.BarColumn(bar_width=20), bars.MofNCompleteColumn()] if total else []),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=quiet or not self.console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=total, completed=self.count.done)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, key: str, message: str, seconds: float, failed: bool = False) -> None:
        if (group := self.skip(key)) is None:
            return
        for alike in (group, group[1], None):
            self._seconds[alike][0] += seconds
            self._seconds[alike][1] += 1
        estimate, done, total = self._time_left(), self.count.done, len(self.count.units)
        self._bar.update(self._task, completed=done, description=f"{estimate}  {message}")
        if failed or not self.console.is_terminal:
            facts = ", ".join(filter(None, [f"{done}/{total}" if total else "", estimate]))
            self.console.print(f"[{facts}] {message}" if facts else message, soft_wrap=True)

    def skip(self, key: str) -> Group | None:
        """Count a step as done without a word. Gives its group, if it was still to do."""
        self.count.end(key)
        if group := self.steps.pop(key, None):
            self.left[group] -= 1
        return group

    def _time_left(self) -> str:
        if not self.steps or time.monotonic() - self._estimated_at >= ESTIMATE_SECONDS:
            work = sum(count * self._mean(group) for group, count in self.left.items())
            seconds = work / max(1, min(self.workers(), len(self.steps)))
            # DAGs and untuned baselines come first and are quick, so they understate the rest.
            is_guess = any(method not in self._seconds for _, method in +self.left)
            is_guess = is_guess or self.count.has_later_stage
            about = "probably over" if is_guess else "about"
            if self.deadline and (is_guess or seconds > self.deadline.left):
                about, seconds = "at most", max(self.deadline.left, 0)
            says_nothing = is_guess and not self.deadline and not round(seconds)
            left = timedelta(seconds=round(seconds))
            self._estimate = "" if says_nothing else f"{about} {left} left"
            self._estimated_at = time.monotonic()
        return self._estimate

    def _mean(self, group: Group) -> float:
        total, count = next(self._seconds[k] for k in (group, group[1], None) if k in self._seconds)
        return total / count
