"""What `fit` says before its work, and of its model."""

from chainforest.core.measures.choice import settings_in_words
from chainforest.core.metrics import Metric
from chainforest.data.spelling import listed, quoted
from chainforest.fitting.execution import Fitted, folds_of, steps_of
from chainforest.models.abstaining import abstention_of
from chainforest.models.assembling import raw_notes
from chainforest.models.expected import Expected
from chainforest.models.model import Model
from chainforest.running.execute.results import left_out_note
from chainforest.running.plan.tasks import MISSED_BUDGET, Task
from reports.wording.phrases import counted, one_line, score


def announcement(task: Task) -> str:
    """It names the target, which may have been a guess."""
    data, names = task.rows.data, ", ".join(node.name for node in folds_of(task))
    aim = f", to predict {quoted(data.target)}" if data.target else ""
    rows = f"{len(data.y):,} {'rows' if data.weights is None else 'weighted rows'}"
    origin = f", from {data.folds.origin}" if data.folds else ""
    folds, steps = counted(len(task.folds), "fold"), len(steps_of(task))
    return f"Fitting {names} on {folds} of {rows}{origin}{aim}. That takes {steps} steps."


def description(model: Model, fitted: Fitted) -> list[str]:
    assert model.expected
    lines, task = [], fitted.task
    if task.members:
        lines.append(f"Members: {', '.join(member.name for member in fitted.members)}.")
    if note := left_out_note({n: why for n, why in task.left_out.items() if why != MISSED_BUDGET}):
        lines.append(f"Note: {note}.")
    lines += settings_in_words(task.goal.metric, model.kind == "multi-label")
    lines += raw_notes(model)
    if model.decision:
        lines.append(f"Decision rule: {model.decision.describe(model.labels)}.")
    lines.append(_promise(model.expected, task.goal.metric, model.positive))
    if (abstention := abstention_of(model)) and abstention.expected:
        lines.append(str(abstention))
    return list(map(one_line, lines))


def _promise(expected: Expected, metric: Metric, positive: str | None) -> str:
    title = metric.title + (f" of {listed([positive])}" if metric.of_positive and positive else "")
    if expected.score is None:
        return f"Expected {title} on new rows: unknown."
    interval = f" (95% interval {score(expected.low)} to {score(expected.high)})"
    figures = score(expected.score) + interval * (expected.low is not None)
    rows = counted(expected.rows, "out-of-fold row")
    return f"Expected {title} on new rows: {figures}, from {rows}."
