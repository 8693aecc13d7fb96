"""A grid on one worker, on two and in a plain loop; and the driver's cost for each task.

Every time is that of a new process, imports included. Ours also include starting Ray, storing
every result and writing the report. No two methods of the grid share a forest or a DAG.
"""

import argparse
import tempfile
import time
from pathlib import Path

from harness import in_new_process

GRID = """
datasets = ["digits", "digit-segments", "known-dag"]
methods = [
    {{ method = "rbcc", params = {{ epochs = 25, n_networks = 1 }} }},
    "powerset-et",
    "forest",
    {{ method = "cascade-log", params = {{ n_estimators = 30, folds = 3 }} }},
]
splits = {{ folds = 5, repeats = {repeats} }}
"""


def plain_loop(grid: Path) -> None:
    from chainforest.running.plan import plan_tasks
    from chainforest.running.tasks import Task
    from chainforest.sources import load_sources, resolve_experiment

    experiment = resolve_experiment(grid, {})
    for task in plan_tasks(experiment, load_sources(experiment, grid, None)):
        if isinstance(task, Task):
            data, train, test = task.rows.data, task.rows.train, task.rows.held
            model = task.contender.build(task.seed, {}).fit(data.X[train], data.y[train])
            model.score(data.X[test], data.y[test])


def on_ray(grid: Path, workers: int) -> float:
    """Returns the seconds spent inside the estimators, which tell a slow spell from overhead."""
    import chainforest

    with tempfile.TemporaryDirectory() as out:
        results = chainforest.run(grid, out, workers=workers, quiet=True).results
    assert "failed" not in set(results["status"])
    return float(results[["fit_seconds", "predict_seconds"]].sum().sum())


def driver_seconds(tasks: int) -> float:
    """The CPU time of the driver's own process, on tasks that take the workers almost none."""
    import chainforest

    with tempfile.TemporaryDirectory() as out:
        chainforest.run("digits", out, methods="majority", repeats=tasks // 5, quiet=True)
    return time.process_time()


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--repeats", type=int, default=4)
    arguments.add_argument("--tasks", type=int, default=300)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        grid = Path(folder) / "grid.toml"
        grid.write_text(GRID.format(repeats=options.repeats))
        plain = in_new_process(plain_loop, grid)[0]
        print(f"plain loop: {plain:.0f} s", flush=True)
        one, inside, _ = in_new_process(on_ray, grid, 1)
        print(f"one worker: {one:.0f} s, {one / plain:.2f} times the plain loop")
        print(f"one worker: {one - inside:.0f} s of that outside the estimators", flush=True)
        two = in_new_process(on_ray, grid, 2)[0]
        print(f"two workers: {two:.0f} s, {one / two:.2f} times faster than one", flush=True)
    fixed = in_new_process(driver_seconds, 5)[1]
    print(f"driver: {fixed:.1f} s of CPU for five tasks")
    for tasks in (options.tasks, 10 * options.tasks):
        _, seconds, gigabytes = in_new_process(driver_seconds, tasks)
        each = (seconds - fixed) / (tasks - 5) * 1000
        print(f"driver: {each:.1f} ms more for each of {tasks} tasks, {gigabytes:.2f} GB at most")


if __name__ == "__main__":
    main()
