"""What each ensemble is made of, and which members it had to do without."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from reports.analysis.study import Study


def members_table(study: Study) -> pd.DataFrame:
    """Means over the splits, in which a member that was not kept counts as 0."""
    results = study.results.dropna(subset="ensemble")
    rows = pd.DataFrame(
        {"ensemble": name, **member}
        for name, summary in zip(results["method"], results["ensemble"], strict=True)
        for member in _members(json.loads(summary))
    )
    if rows.empty:
        return rows
    table = (
        rows.astype({"gain": float})
        .groupby(["ensemble", "member"], sort=False)
        .agg(
            splits=("kept", "size"),
            kept=("kept", "sum"),
            weight=("weight", "mean"),
            gain=("gain", "mean"),
            left_out=("left_out", "max"),
        )
    )
    return table.sort_values(["gain", "kept"], ascending=False, na_position="first").reset_index()


def _members(summary: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for own in summary["members"]:
        found = {"weight": own["weight"], "gain": own["gain"]}
        yield {"member": own["method"], "kept": True, **found, "left_out": ""}
    for name, reason in (dict.fromkeys(summary["dropped"], "") | summary["left_out"]).items():
        yield {"member": name, "kept": False, "weight": 0.0, "gain": 0.0, "left_out": reason}
