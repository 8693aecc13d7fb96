"""Where new rows hold the true classes or labels of what a model predicts."""

from collections.abc import Mapping, Sequence
from typing import Any

from chainforest.data import ReadOptions
from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.data.tables import headerless, parts
from chainforest.data.tables.parts import Part
from chainforest.data.tables.roles import Outcome
from chainforest.data.tables.targets import unlabelled_rows
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor


def find_truth(
    model: Predictor, table: Table, source: Any, y: Any, target: str | None
) -> Part | None:
    """`y`, else the column `target`, else what the model was trained to predict, if it is there."""
    if y is not None and target is not None:
        raise InputError("Give y, or name its column with target, but not both.")
    if y is not None:
        return _apart(model, table, parts.given_apart(y, table.rows, "y", source)[0])
    if target is not None:
        return Part(table, table, Outcome(_form(model), table.find([target], "--target")))
    if table.outcome is not None:
        return _apart(model, table, table.outcome.table)
    return _in_columns(model, table)


def _form(model: Predictor) -> Any:
    """Of a single column."""
    return "class" if model.kind == "multi-class" else "tags"


def _apart(model: Predictor, table: Table, given: Table) -> Part:
    width, is_multi_label = len(given.names), model.kind == "multi-label"
    given.warnings = table.warnings
    if is_multi_label and all(given.position(name) is not None for name in model.labels):
        return Part(table, given, Outcome("labels", given.find(model.labels, "the model")))
    if is_multi_label and width == len(model.labels) and (width == 1 or given.is_anonymous):
        return Part(table, given, Outcome("labels", list(range(width))))
    if width > 1:
        wanted = f"the labels {listed(model.labels)}" if is_multi_label else "one class a row"
        raise InputError(f"{given.source} has {width} columns, but the model predicts {wanted}.")
    return Part(table, given, Outcome(_form(model), [0]))


def _in_columns(model: Predictor, table: Table) -> Part | None:
    # Without a header, a name is a position, which in a narrower file is another column's.
    if table.headerless_width and headerless.filled_width(table) != (
        model.conventions.headerless_width
    ):
        return None
    features = {feature.name for feature in model.encoder.features}
    target = model.target if model.target not in features else None
    if target and (column := table.position(target)) is not None:
        return Part(table, table, Outcome(_form(model), [column]))
    if model.kind == "multi-class" or table.is_anonymous:
        return None
    absent = [name for name in model.labels if name in features or table.position(name) is None]
    if not absent:
        return Part(table, table, Outcome("labels", table.find(model.labels, "the model")))
    if len(absent) < len(model.labels):
        table.warnings.append(
            f"{table.source} has some of the labels, but not {listed(absent)}, so none is used."
        )
    return None


def is_blank(part: Part, reading: ReadOptions) -> bool:
    """As the target's column is in a file of rows to predict."""
    first = Outcome("class", part.outcome.columns[:1])
    return bool(unlabelled_rows(part.outcome_table, first, reading).all())


def recorded_columns(models: Mapping[str, Predictor], role: str) -> list[str]:
    """The columns that the models had as `--groups`, `--time` or `--weights`."""
    found = (model.provenance.get("reading", {}).get(role) for model in models.values())
    return [column for column in found if column]


def chosen_column(given: Any, recorded: Sequence[str], table: Table) -> Any:
    """What was given, else a model's column if the rows have it. '' asks for none."""
    if given is None:
        return next((column for column in recorded if table.position(column) is not None), None)
    return None if isinstance(given, str) and not given else given
