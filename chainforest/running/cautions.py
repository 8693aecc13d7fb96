"""What a user should know about a plan before it runs."""

from collections.abc import Iterator

from chainforest.data import Dataset
from chainforest.data.doubts import given_split_doubts, repeat_doubts
from chainforest.experiment import Experiment
from chainforest.running.fair_input import has_raw_columns, is_scale_sensitive
from chainforest.running.tasks import Skipped, Task
from chainforest.sources import Source

_POOLED = (
    "The training and test rows were pooled and split anew, so these are not the test file's "
    "scores. To score on it, give neither --folds nor --holdout."
)


def doubts(data: Dataset, plan: list[Task | Skipped]) -> list[str]:
    """Why the scores may be too good on the splits of this plan."""
    splits = list(dict.fromkeys(row.split for row in plan if row.goal.data is data))
    if any(split.name == "test" for split in splits):
        return [*data.doubts, *given_split_doubts(data)]
    pooled = [_POOLED] if data.train_rows else []
    return [*data.doubts, *pooled, *repeat_doubts(data, [(s.train, s.test) for s in splits])]


def data_warnings(data: Dataset) -> list[str]:
    """Without the doubts, which depend on the splits."""
    doubted = {*data.doubts, *given_split_doubts(data)}
    return [warning for warning in data.warnings if warning not in doubted]


def plan_warnings(
    experiment: Experiment, sources: list[Source], plan: list[Task | Skipped]
) -> Iterator[str]:
    for source in sources:
        notes = (*data_warnings(source.data), *doubts(source.data, plan))
        yield from (f"{source.data.name}: {note}" for note in notes)
    for goal in dict.fromkeys(task.goal for task in plan):
        yield from (f"{goal.data.name}: {advice}" for advice in goal.advice())
    if experiment.tuning.trials == 1:
        yield "the first trial is each method's defaults, so one trial tunes nothing."
    tasks = [task for task in plan if isinstance(task, Task)]
    with_input = {entry.title for entry in experiment.methods or () if entry.input}
    for task in {task.group: task for task in tasks}.values():
        data, name = task.rows.data, task.contender.name
        if task.excess:
            yield f"{data.name}: {name} runs as asked, but {task.excess}."
        is_exposed = name not in with_input and is_scale_sensitive(task.contender.estimator)
        if is_exposed and has_raw_columns(data):
            yield (
                f"{data.name}: {name} is sensitive to the columns' scales, and gets them unscaled. "
                'For a fair comparison, give its entry input = "scaled", or use a pipeline.'
            )
    yield from dict.fromkeys(filter(None, map(_task_warning, tasks)))


def _task_warning(task: Task) -> str | None:
    contender, metric = task.contender, task.goal.metric
    if not task.can_have_metric:
        return f"{contender.name} gives no probabilities, so it has no {metric.title}."
    if task.tuning.trials < 2 or task.trials:
        return None
    if contender.space.entries:
        return (
            f"{task.goal.data.name}: {metric.title} is undefined on a split's validation rows, so "
            "no method is tuned on that split. Raise tuning.validation."
        )
    is_own = ":" in contender.method.name
    return f"{contender.name} has no search space, so it is not tuned." if is_own else None
