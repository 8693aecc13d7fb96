"""Turn the store's nameless records into rows of the run's tables."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from reports.store.schemas import GATHERED

Lookup = Callable[[str, str], pa.Table | None]


def trial_key(search_key: str, trial: int) -> str:
    return f"{search_key}-{trial}"


def gathered_rows(plan: pa.Table, lookup: Lookup) -> Iterator[tuple[str, pa.Table]]:
    """Each table's name with some of its rows, in the plan's order."""
    listed_dags = set()
    for task in plan.to_pylist():
        if task["skip_reason"]:
            yield _rows("results", {**task, "status": "skipped", "error": task["skip_reason"]})
            continue
        if (record := lookup("tasks", task["key"])) is not None:
            yield _rows("results", task, record)
            for name in ("layers", "predictions"):
                yield _rows(name, task, _unnested(record, name))
        for trial in range(task["trials"]):
            if (record := lookup("trials", trial_key(task["search_key"], trial))) is not None:
                yield _rows("trials", task, record)
        for use in task["dags"]:
            place = (task["dataset"], task["split"], task["repeat"], use["key"])
            if place not in listed_dags and (record := lookup("dags", use["key"])) is not None:
                listed_dags.add(place)
                shared = {**task, **use, **record.drop_columns("edges").to_pylist()[0]}
                edges = _unnested(record, "edges")
                # A DAG without edges is one row without parent or child, so that it still shows.
                yield _rows("dag_edges", shared, edges if len(edges) else None)


def _unnested(record: pa.Table, name: str) -> pa.Table:
    return pa.Table.from_struct_array(record[name].combine_chunks().flatten())


def _rows(name: str, shared: dict[str, Any], own: pa.Table | None = None) -> tuple[str, pa.Table]:
    schema, size = GATHERED[name], 1 if own is None else len(own)
    present = set() if own is None else set(own.column_names)
    columns = [
        own[field.name]
        if own is not None and field.name in present
        else pa.repeat(pa.scalar(shared.get(field.name), field.type), size)
        for field in schema
    ]
    return name, pa.Table.from_arrays(columns, schema=schema)
