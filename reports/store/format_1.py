"""Read a format 1 run as format 2. It kept no probabilities, checksums or libraries by piece."""

import json
from typing import Any

import pyarrow as pa

from reports.store.schemas import ABSTAINING, RECORDS

METRICS = ("subset_accuracy", "hamming_loss", "macro_f1", "micro_f1", "accuracy")
_ADDED = {
    "scores",
    "outputs",
    "rule",
    "decision",
    "note",
    "libraries",
    "fit",
    "scoring",
    "ensemble",
    "device",
    "evidence",
    *ABSTAINING,
    "total_seconds",
    "resamples",
}


def is_record(kind: str, table: pa.Table) -> bool:
    names = set(RECORDS[kind].names) - _ADDED
    return set(table.column_names) == names | set(METRICS if kind == "tasks" else ())


def upgraded_record(kind: str, table: pa.Table, versions: dict[str, str] | None) -> pa.Table:
    added: dict[str, Any] = {"libraries": json.dumps(versions) if versions else None}
    if kind == "tasks":
        added["scores"] = {metric: table[metric][0].as_py() for metric in METRICS}
    schema = RECORDS[kind]
    for name, value in added.items():
        table = table.append_column(name, pa.array([value], schema.field(name).type))
    return completed(table, schema).select(schema.names)


def completed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """With nulls for the columns that it lacks."""
    for field in schema:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table
