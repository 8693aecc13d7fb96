"""Turn the store's records, which hold no names, into rows of the run's tables."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from reports.store import format_1
from reports.store.pieces import Store
from reports.store.schemas import GATHERED, RANKINGS, TASK, WHOLE_PREDICTIONS, results_schema

TaskName = tuple[str, str, str, int]  # data set, method, split and repeat
# A DAG without edges is one row without parent or child, so that it still shows.
_NO_EDGE = pa.table({"parent": pa.nulls(1, pa.string())})


def trial_key(search_key: str, trial: int) -> str:
    return f"{search_key}-{trial}"


def gathered_rows(
    plan: pa.Table, store: Store, with_rankings: bool
) -> Iterator[tuple[str, pa.Table]]:
    """Each table's name with some of its rows, in the plan's order. The results come last."""
    results, metrics, listed_dags = [], dict.fromkeys(format_1.METRICS), set()
    for task in plan.to_pylist():
        if task["skip_reason"]:
            results.append({**task, "status": "skipped", "error": task["skip_reason"]})
            continue
        if found := scored_task(store, task["key"]):
            record, fit = found
            outcome = record.drop_columns(["layers", "predictions"]).to_pylist()[0]
            scores = dict(outcome["scores"] or ())
            metrics |= scores
            results.append({**task, **outcome, **scores})
            yield _rows("layers", task, unnested(record, "layers"))
            predictions = _rows("predictions", task, unnested(record, "predictions"))[1]
            parts = _with_rankings(predictions, fit) if with_rankings else [predictions]
            yield from (("predictions", part) for part in parts)
        for trial in range(task["trials"]):
            if (record := store.get("trials", trial_key(task["search_key"], trial))) is not None:
                yield _rows("trials", task, record)
        for use in task["dags"]:
            place = (task["dataset"], task["split"], task["repeat"], use["key"])
            if place not in listed_dags and (record := store.get("dags", use["key"])) is not None:
                listed_dags.add(place)
                shared = {**task, **use, **record.drop_columns("edges").to_pylist()[0]}
                edges = unnested(record, "edges")
                yield _rows("dag_edges", shared, edges if len(edges) else _NO_EDGE)
    yield "results", pa.Table.from_pylist(results, results_schema(metrics))


def prediction_spans(results: pa.Table) -> dict[TaskName, tuple[str, slice]]:
    """Each finished task's key, and its rows of `predictions`, which follow the results' order."""
    names, spans, stop = [name for name, _ in TASK], {}, 0
    for result in results.select([*names, "status", "key", "test_rows"]).to_pylist():
        if result["status"] == "ok":
            start, stop = stop, stop + result["test_rows"]
            spans[tuple(result[name] for name in names)] = result["key"], slice(start, stop)
    return spans


def scored_task(store: Store, key: str) -> tuple[pa.Table, pq.ParquetFile | None] | None:
    """A task's record and the fit that it names, unless either is missing or damaged."""
    if (record := store.get("tasks", key)) is None:
        return None
    if (fit_key := record["fit"][0].as_py()) is None:
        return record, None
    fit = store.get_fit(fit_key)
    return (record, fit[0]) if fit else None


def _with_rankings(predictions: pa.Table, fit: pq.ParquetFile | None) -> Iterator[pa.Table]:
    names = [name for name in RANKINGS if fit and name in fit.schema_arrow.names]
    if not (fit and names):
        yield format_1.completed(predictions, WHOLE_PREDICTIONS)
        return
    start = 0
    for group in range(fit.num_row_groups):
        rankings = fit.read_row_group(group, names, use_threads=False)
        part = predictions.slice(start, len(rankings))
        for name in names:
            part = part.append_column(name, rankings[name].cast(WHOLE_PREDICTIONS.field(name).type))
        start += len(rankings)
        yield format_1.completed(part, WHOLE_PREDICTIONS).select(WHOLE_PREDICTIONS.names)


def unnested(record: pa.Table, name: str) -> pa.Table:
    return pa.Table.from_struct_array(record[name].combine_chunks().flatten())


def _rows(name: str, shared: dict[str, Any], varying: pa.Table) -> tuple[str, pa.Table]:
    schema, present = GATHERED[name], set(varying.column_names)
    columns = [
        varying[field.name]
        if field.name in present
        else pa.repeat(pa.scalar(shared.get(field.name), field.type), len(varying))
        for field in schema
    ]
    return name, pa.Table.from_arrays(columns, schema=schema)
