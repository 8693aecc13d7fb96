"""Which columns hold what is to be predicted, and which others are no features."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from chainforest.data.columns.parsing.values import distinct_values
from chainforest.data.formats import mulan
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import TRUTH, listed, loosely, quoted
from chainforest.data.table import Table
from chainforest.errors import InputError

_END = re.compile(r"\s*(first|last)\s*:\s*(.*?)\s*", re.IGNORECASE)
_MEKA = re.compile(r"[\s:]-C\s+(-?\d{1,9})(?!\d)")


class RoleError(InputError):
    """The table lacks the column that `flag` names."""

    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag


class Outcome(NamedTuple):
    """The columns to predict: one of classes, one of tags, or one for each label."""

    form: Literal["class", "tags", "labels"]
    columns: list[int]


@dataclass(frozen=True, eq=False)
class Roles:
    """What the flags say of the columns. `groups` and `weights` may be values for the rows."""

    labels: Any
    target: str | None
    groups: Any
    drop: str | list[str] | None
    time: str | None
    weights: Any
    fold_column: str | None

    def columns(self, table: Table) -> dict[str, int]:
        """By flag, those that describe the rows and are no features."""
        named = {
            "--groups": self.groups,
            "--weights": self.weights,
            "--fold-column": self.fold_column,
        }
        return {
            flag: _role_column(table, name, flag)
            for flag, name in named.items()
            if isinstance(name, str)
        }


def _role_column(table: Table, name: str, flag: str) -> int:
    try:
        return table.find([name], flag)[0]
    except InputError as error:
        raise RoleError(str(error), flag) from None


def refuse_predicted(table: Table, flag: str, column: int, predicted: Sequence[int]) -> None:
    if column in predicted:
        raise InputError(
            f"{table.source}: {flag} names {quoted(table.names[column])}, which is also what is "
            "predicted. Name the class column with --target, or the label columns with --labels."
        )


def refuse_two_roles(table: Table, roles: Roles) -> None:
    """Or a column of weights that was added at the end would make a label of last:N a feature."""
    for flag, column in roles.columns(table).items():
        if flag == "--groups":
            continue
        if roles.target is not None:
            refuse_predicted(table, flag, column, table.find([str(roles.target)], "--target"))
        dropped, name = table.select(roles.drop, "--drop"), table.names[column]
        if roles.labels is not None and column in label_columns(table, roles.labels, dropped):
            raise InputError(
                f"{table.source}: --labels includes {quoted(name)}, which {flag} names. Make sure "
                f"that it covers every label, and add --drop {shlex.quote(name)} if it must "
                "include that column too."
            )


def find_outcome(
    table: Table, labels: Any, target: str | None, set_aside: Sequence[int], options: ReadOptions
) -> Outcome:
    """What the flags say; else a Mulan XML, else MEKA's -C, else the last column."""
    if labels is not None and target is not None:
        raise InputError(
            "Give --labels for multi-label data or --target for one class per row, not both."
        )
    if target is not None:
        columns = table.find([str(target)], "--target")
        _warn_of_other_targets(table, columns[0], set_aside)
        return Outcome("class", columns)
    if labels is not None:
        return label_outcome(table, label_columns(table, labels, set_aside), options)
    if columns := _declared_labels(table):
        return Outcome("labels", _without(columns, set_aside, table))
    return _last_column(table, set_aside)


def _declared_labels(table: Table) -> list[int]:
    if table.relation is not None:
        if table.path and (xml := mulan.xml_beside(table.path)):
            return _xml_columns(table, xml)
        if (meka := _MEKA.search(table.relation)) and (count := int(meka[1])):
            return _end_columns(table, count, f"-C {count} in @relation")
    return []


def _warn_of_other_targets(table: Table, target: int, set_aside: Sequence[int]) -> None:
    try:
        targets = _declared_labels(table)
    except InputError:  # --target is the way past a faulty list of labels
        return
    if target in targets and (others := [c for c in targets if c not in (target, *set_aside)]):
        table.warnings.append(
            f"The file also names {listed([table.names[c] for c in others])} as targets, but they "
            "are used as features. If new rows will lack them, use "
            f"{one_target_flags(table, target, targets)}."
        )


def one_target_flags(table: Table, target: int, targets: Sequence[int]) -> str:
    others = [table.names[column] for column in targets if column != target]
    if table.is_anonymous:
        return f"y[:, {target}]"
    dropped = shlex.quote(",".join(others)) if len(others) <= 20 else "with the others"
    return f"--target {shlex.quote(table.names[target])} --drop {dropped}"


def nominal_advice(table: Table, column: int) -> str:
    """For a column that the file does not call nominal, where it calls others so."""
    names = [table.names[c] for c in table.declared]
    if column in table.declared or not any(names):
        return ""
    names.sort(key=lambda name: not re.search("class|target|label", name, re.IGNORECASE))
    return f" The file declares {listed(names)} as nominal: try --target {shlex.quote(names[0])}."


def label_outcome(table: Table, columns: list[int], options: ReadOptions) -> Outcome:
    """One label column is a column of tags, unless it is mostly truth values."""
    if len(columns) > 1:
        return Outcome("labels", columns)
    values = distinct_values(table, columns[0])
    has_several = any(re.search(r"[;|,\[]|\d \d", text) for text in values.texts)
    if options.tag_separator or has_several:
        return Outcome("tags", columns)
    # Three of these letters are no yes/no pair.
    if len(letters := set(map(loosely, values.texts)) - {""}) == 3 and letters < set("tfyn"):
        values.warn(
            f"{listed(sorted(set(values.texts) - {''}))} were read as three tags. If they are one "
            "label, write it with two values, such as yes and no."
        )
        return Outcome("tags", columns)
    is_truth = [loosely(text) in TRUTH for text in values.texts]
    is_label = 2 * values.counts[is_truth].sum() >= values.counts[values.is_present].sum()
    return Outcome("labels" if is_label else "tags", columns)


def label_columns(table: Table, labels: Any, set_aside: Sequence[int]) -> list[int]:
    if isinstance(labels, list | tuple) and len(labels) == 1:
        labels = labels[0]
    if isinstance(labels, os.PathLike):
        labels = os.fspath(labels)
    rule = labels if isinstance(labels, str) and table.position(labels) is None else ""
    if rule.lower().endswith(".xml"):
        columns = _xml_columns(table, Path(rule).expanduser())
    elif end := _END.fullmatch(rule):
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", end[2]):
            raise InputError(f"--labels {labels} needs a count from 1, as in {end[1]}:3.")
        count = int(end[2]) if end[1].lower() == "first" else -int(end[2])
        columns = _end_columns(table, count, f"--labels {labels}")
    else:
        columns = table.select(labels, "--labels")
    return _without(columns, set_aside, table)


def _without(columns: list[int], set_aside: Sequence[int], table: Table) -> list[int]:
    if kept := [column for column in columns if column not in set_aside]:
        return kept
    raise InputError(f"{table.source}: no label column is left. Check --labels and --drop.")


def _xml_columns(table: Table, xml: Path) -> list[int]:
    return sorted(set(table.find(mulan.label_names(xml), str(xml))))


def _end_columns(table: Table, count: int, asked_by: str) -> list[int]:
    """The first `count` columns, or the last if it is negative."""
    columns = range(table.index_width, len(table.names))
    if abs(count) >= (width := len(columns)):
        raise InputError(
            f"{table.source} has {width} columns, so {asked_by} leaves no feature. "
            "Name the label columns with --labels."
        )
    return list(columns[:count] if count > 0 else columns[count:])


def _last_column(table: Table, set_aside: Sequence[int]) -> Outcome:
    if table.is_anonymous:
        raise InputError(
            f"{table.source} needs y, or labels such as 'last:3', to say what is to be predicted."
        )
    columns = table.columns_except(set_aside)
    if not columns:
        raise InputError(f"{table.source}: --drop leaves no column.")
    last = columns[-1]
    advice = "Name the class column with --target, or the label columns with --labels."
    if table.relation is None and _holds_lists(table, last):
        table.warnings.append(f"The last {table.title(last)} was taken as the tags. {advice}")
        return Outcome("tags", [last])
    for name, spread in table.parts.items():
        is_vector = spread[-1:] == [last] and table.names[last] == f"{name}.{len(spread) - 1}"
        if is_vector and all(is_binary(table, column) for column in spread):
            table.warnings.append(
                f"The last column {quoted(name)} was taken as the labels. {advice}"
            )
            return Outcome("labels", spread)
    may_be_labels = len(columns) > 2 and all(is_binary(table, column) for column in columns[-2:])
    if may_be_labels and table.relation is None:
        raise InputError(
            f"{table.source}: the last columns hold yes/no values, so they may be labels, or "
            f"features and a class. {advice}"
        )
    if may_be_labels or table.relation is None:
        table.warnings.append(f"The last {table.title(last)} was taken as the class. {advice}")
    elif last not in table.declared and (table.declared or last not in table.textual):
        table.warnings.append(
            f"The last {table.title(last)} is not nominal, but was taken as the class. {advice}"
            + nominal_advice(table, last)
        )
    return Outcome("class", [last])


def _holds_lists(table: Table, column: int) -> bool:
    texts = set(distinct_values(table, column).texts) - {"", "[]"}
    return bool(texts) and all(re.fullmatch(r"""\[['"].*['"]\]""", text) for text in texts)


def is_binary(table: Table, column: int) -> bool:
    texts = distinct_values(table, column).texts
    return any(texts) and all(loosely(text) in TRUTH for text in texts if text)
