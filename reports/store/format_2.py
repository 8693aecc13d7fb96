"""Read the data sets of formats 1 and 2, which kept their doubts among their warnings."""

import re

import pyarrow as pa

from reports.store.schemas import PLANNED

_DOUBT = re.compile(
    r"Column .* away, so the scores will be too good\."
    r"|(One|\d+) (test )?rows? repeats? (a training|an earlier) row"
    r"|The training and the test rows share \d+ of their groups",
    re.DOTALL,
)
_POOLED = "The training and the test rows were pooled and split anew, so these are no test scores."


def upgraded_datasets(datasets: pa.Table, plan: pa.Table) -> pa.Table:
    tasks = plan.select(["dataset", "split"]).to_pylist()
    split_anew = {task["dataset"] for task in tasks if task["split"] != "test"}
    rows = datasets.to_pylist()
    for row in rows:
        warnings = row["warnings"] or []
        is_pooled = row.get("first_test_row") is not None and row["dataset"] in split_anew
        row["doubts"] = [text for text in warnings if _DOUBT.match(text)] + [_POOLED] * is_pooled
        row["warnings"] = [text for text in warnings if not _DOUBT.match(text)]
        row["kept_together"] = ["groups"] if row.get("groups") else []
    return pa.Table.from_pylist(rows, PLANNED["datasets"])
