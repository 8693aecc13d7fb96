"""Live progress with an estimate of the time left; plain lines when output is not a terminal."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from chainforest.budget import Deadline

Group = tuple[str, str]  # a data set, and the method or other kind of work done on it
ESTIMATE_SECONDS = 1.0


class Progress:
    """Counts the nodes whose keys are in `steps`. Those of one group take about equally long."""

    def __init__(
        self,
        steps: Mapping[str, Group],
        workers: Callable[[], int] = lambda: 1,
        quiet: bool = True,
        deadline: Deadline | None = None,
    ) -> None:
        self.steps, self.left = dict(steps), Counter(steps.values())
        self.workers, self.deadline = workers, deadline
        self.total, self.done = self.left.total(), 0
        self._seconds: dict[object, list[float]] = defaultdict(lambda: [0.0, 0])
        self._estimate, self._estimated_at = "", -ESTIMATE_SECONDS
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(bar_width=20),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=quiet or not self.console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=self.total)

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
        estimate = self._time_left()
        self._bar.update(self._task, completed=self.done, description=f"{estimate}  {message}")
        if failed or not self.console.is_terminal:
            self.console.print(f"[{self.done}/{self.total}, {estimate}] {message}", soft_wrap=True)

    def skip(self, key: str) -> Group | None:
        """Count a step as done without a word. Gives its group, if it was still to do."""
        if group := self.steps.pop(key, None):
            self.left[group] -= 1
            self.done += 1
        return group

    def _time_left(self) -> str:
        if self.done == self.total or time.monotonic() - self._estimated_at >= ESTIMATE_SECONDS:
            work = sum(count * self._mean(group) for group, count in self.left.items())
            seconds = work / max(1, min(self.workers(), self.total - self.done))
            # DAGs and untuned baselines come first and are quick, so they understate the rest.
            is_guess = any(method not in self._seconds for _, method in +self.left)
            about = "probably over" if is_guess else "about"
            if self.deadline and (is_guess or seconds > self.deadline.left):
                about, seconds = "at most", max(self.deadline.left, 0)
            self._estimate = f"{about} {timedelta(seconds=round(seconds))} left"
            self._estimated_at = time.monotonic()
        return self._estimate

    def _mean(self, group: Group) -> float:
        total, count = next(self._seconds[k] for k in (group, group[1], None) if k in self._seconds)
        return total / count
