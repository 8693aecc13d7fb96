"""What each ensemble is made of, and which members it had to do without."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from reports.analysis.study import Study
from reports.wording.folder_names import without_folders
from reports.wording.phrases import readable_settings, split_of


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
    table = table.sort_values(["gain", "kept"], ascending=False, na_position="first").reset_index()
    return table.assign(score_alone=table["member"].map(study.board.set_index("method")["score"]))


def make_up(study: Study, ensemble: str) -> dict[str, Any]:
    """How often each combiner was used, and what the model that `export` saves is made of."""
    stored = study.results["ensemble"][study.results["method"] == ensemble].dropna()
    exported = study.exported(ensemble)
    assert exported is not None, "an ensemble with members has finished a split"
    summary = json.loads(exported["ensemble"])
    settings = {own["method"]: readable_settings(own["params"]) for own in summary["members"]}
    return {
        "combiners": Counter(json.loads(own)["combiner"] for own in stored).most_common(),
        "combiner": summary["combiner"],
        "members": [f"{name} ({own})" if own else name for name, own in settings.items()],
        "split": split_of(exported),
    }


def _members(summary: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for own in summary["members"]:
        found = {"weight": own["weight"], "gain": own["gain"]}
        yield {"member": own["method"], "kept": True, **found, "left_out": ""}
    for name, reason in (dict.fromkeys(summary["dropped"], "") | summary["left_out"]).items():
        why = without_folders(reason)
        yield {"member": name, "kept": False, "weight": 0.0, "gain": 0.0, "left_out": why}
