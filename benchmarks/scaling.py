"""Workers against a plain loop, a run's fixed cost, and the driver's rate on a slow store.

Every time is that of a new process, imports included. Ours also include starting Ray, storing
every result and writing the report. Contestants take turns, in an order that reverses each round.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import in_new_process

CHECKOUT = Path(__file__).resolve().parents[1]
LATENCY = 0.05
# No two methods share a forest or a DAG, which the plain loop could not.
GRID = """
datasets = ["digits", "digit-segments", "known-dag"]
methods = [
    {{ method = "rbcc", params = {{ epochs = 25, n_networks = 1, dropout = 0.3 }} }},
    "powerset-et",
    "forest",
    {{ method = "cascade-log", params = {{ n_estimators = 30, folds = 3 }} }},
]
splits = {{ folds = {folds}, repeats = {repeats} }}
"""
GRID_LOOP = """
from pathlib import Path
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Task
from chainforest.sources import load_sources, resolve_experiment

experiment = resolve_experiment(grid := Path("study.toml"), {})
for task in plan_tasks(experiment, load_sources(experiment, grid, None)):
    if isinstance(task, Task):
        data, train, test = task.rows.data, task.rows.train, task.rows.held
        model = task.contender.build(task.seed, {}).fit(data.X[train], data.y[train])
        model.score(data.X[test], data.y[test])
"""
# The catalogue's cache is at CHAINFOREST_DATA.
TUNED = """
datasets = ["emotions"]
methods = ["rbcc", "rcc", "bd"]
splits.repeats = 3
tuning.trials = 6
"""
# Fits that take almost no time.
SMALL = """
datasets = ["digits", "known-dag"]
methods = [
    { method = "rbcc", params = { epochs = 1, n_networks = 1 } },
    { method = "forest", params = { n_estimators = 5 } },
]
splits.holdout = 0.5
"""
SMALL_LOOP = """
from chainforest.data.catalogue.built_in import digits, known_dag
from rbcc import RBCCClassifier
from stacking import ForestClassifier

for data, model in [
    (digits(), ForestClassifier(n_estimators=5)),
    (known_dag(), RBCCClassifier(epochs=1, n_networks=1)),
]:
    model.fit(data.X[::2], data.y[::2]).score(data.X[1::2], data.y[1::2])
"""


def python_seconds(study: str, *arguments: str) -> float:
    env = os.environ | {"PYTHONPATH": str(CHECKOUT), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(study)
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=env, text=True, capture_output=True
        )
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
        return time.perf_counter() - start


def on_ray(study: str, workers: int) -> float:
    return python_seconds(study, "-m", "chainforest", "run", "study.toml", f"--workers={workers}")


def in_turns(rounds: int, contestants: dict[str, Callable[[], Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in contestants}
    for number in range(rounds):
        for name in reversed(contestants) if number % 2 else contestants:
            found[name].append(contestants[name]())
    return found


def median_seconds(rounds: int, contestants: dict[str, Callable[[], float]]) -> list[float]:
    found = in_turns(rounds, contestants)
    for name, times in found.items():
        print(f"  {name}: {', '.join(f'{seconds:.1f}' for seconds in times)} s")
    return [median(times) for times in found.values()]


def grid(options: argparse.Namespace) -> None:
    study = GRID.format(folds=options.folds, repeats=options.repeats)
    contestants = {
        "plain loop": partial(python_seconds, study, "-c", GRID_LOOP),
        "one worker": partial(on_ray, study, 1),
        "two workers": partial(on_ray, study, 2),
    }
    plain, one, two = median_seconds(options.rounds, contestants)
    print(f"one worker takes {one / plain:.2f} times the plain loop")
    print(f"two workers are {one / two:.2f} times faster than one")


def fixed(options: argparse.Namespace) -> None:
    contestants = {
        "plain loop": partial(python_seconds, SMALL, "-c", SMALL_LOOP),
        "one worker": partial(on_ray, SMALL, 1),
    }
    loop, run = median_seconds(options.rounds, contestants)
    print(f"fixed cost: {run - loop:.1f} s more than the plain loop")


def tuned(options: argparse.Namespace) -> None:
    contestants = {
        "one worker": partial(on_ray, TUNED, 1),
        "two workers": partial(on_ray, TUNED, 2),
    }
    one, two = median_seconds(options.rounds, contestants)
    print(f"with searches, two workers are {one / two:.2f} times faster than one")


def driver_rate(tasks: int, latency: float) -> tuple[float, float]:
    """Tasks a second, and the driver's CPU seconds for each, from the first piece to the last.

    The tasks take the workers almost no time. Each write to the folder waits `latency` first.
    """
    import chainforest
    from reports.store.location import Location

    writing, marks = Location.writing, []

    def slowly(location: Location, name: str) -> Any:
        time.sleep(latency)
        if name.startswith("store/tasks"):
            marks.append((time.perf_counter(), time.process_time()))
        return writing(location, name)

    Location.writing = slowly
    with tempfile.TemporaryDirectory() as out:
        chainforest.run("digits", out, methods="majority", repeats=tasks // 5, quiet=True)
    (start, cpu_start), (end, cpu_end), count = min(marks), max(marks), len(marks) - 1
    return count / (end - start), (cpu_end - cpu_start) / count


def driver(options: argparse.Namespace) -> None:
    contestants = {
        f"{latency * 1000:.0f} ms a write": partial(
            in_new_process, driver_rate, options.tasks, latency
        )
        for latency in (0, LATENCY)
    }
    rates = []
    for name, runs in in_turns(options.rounds, contestants).items():
        for _, (rate, cpu), gigabytes in runs:
            cost = f"{cpu * 1000:.1f} ms of CPU each, {gigabytes:.2f} GB at most"
            print(f"  {name}: {rate:.0f} tasks a second, {cost}")
        rates.append(median(rate for _, (rate, _), _ in runs))
    print(f"on the slow store the driver keeps {rates[1] / rates[0]:.2f} of its rate")


def main() -> None:
    parts = {part.__name__: part for part in (fixed, driver, grid, tuned)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments.add_argument("--rounds", type=int, default=2)
    arguments.add_argument("--folds", type=int, default=5, help="of the grid, six fits each")
    arguments.add_argument("--repeats", type=int, default=4, help="of the grid's folds")
    arguments.add_argument("--tasks", type=int, default=1000, help="for the driver's rate")
    options = arguments.parse_args()
    for name in options.only:
        parts[name](options)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
