"""Each default method's estimated time and memory, beside those of one real fit."""

import time

from harness import in_new_process, parser

from chainforest.data import Encoder
from chainforest.running.plan.estimates import CostEstimator
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Task
from chainforest.sources import load_sources, resolve_experiment


def first_tasks(source: str, data_dir: str | None) -> dict[str, Task]:
    experiment = resolve_experiment(source, {})
    plan = plan_tasks(experiment, load_sources(experiment, source, data_dir))
    rows = (row if isinstance(row, Task) else row.costly for row in plan[::-1])
    tasks = (task for task in rows if task and not task.members)
    return {task.contender.name: task for task in tasks}


def fit_seconds(source: str, data_dir: str | None, method: str) -> float:
    task = first_tasks(source, data_dir)[method]
    data, train = task.rows.data, task.rows.train
    start = time.process_time()
    X = Encoder(data.features, task.contender.form).fit_transform(data.X[train], data.y[train])
    if task.contender.form != "generated":
        start = time.process_time()
    task.contender.build(task.seed, {}).fit(X, data.y[train].astype(int))
    return time.process_time() - start


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("sources", nargs="*", default=["enron", "magic"])
    arguments.add_argument("--most-seconds", type=float, default=600, help="of an estimate")
    given = arguments.parse_args()
    print(f"{'':30}{'CPU s':>8}{'estimate':>10}{'GB':>8}{'estimate, without libraries':>30}")
    for source in given.sources:
        for name, task in first_tasks(source, given.data_dir).items():
            cost = CostEstimator(task.rows.data, task.rows.train).cost(task.contender)
            if cost.seconds > given.most_seconds:
                continue
            _, seconds, peak = in_new_process(fit_seconds, source, given.data_dir, name)
            measured = f"{seconds:8.1f}{cost.seconds:10.1f}{peak:8.2f}{cost.gigabytes:30.2f}"
            print(f"{source:15}{name:15}{measured}", flush=True)
