"""What each ensemble is made of, and which members were left out."""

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
    rows = [
        (name, *member)
        for name, summary in zip(results["method"], results["ensemble"], strict=True)
        for member in _members(json.loads(summary))
    ]
    table = pd.DataFrame(rows, columns=["ensemble", "member", "kept", "weight", "gain", "left_out"])
    members = table.astype({"gain": float}).groupby(["ensemble", "member"], sort=False)
    table = members.agg({"kept": "sum", "weight": "mean", "gain": "mean", "left_out": "max"})
    table.insert(0, "splits", members.size())
    table = table.sort_values(["gain", "kept"], ascending=False, na_position="first").reset_index()
    return table.assign(score_alone=table["member"].map(study.board.set_index("method")["score"]))


def composition(study: Study, ensemble: str) -> dict[str, Any]:
    """How often each combiner was used, and what the model that `export` saves is made of."""
    stored = study.results["ensemble"][study.results["method"] == ensemble].dropna()
    exported = study.exported(ensemble)
    assert exported is not None, "an ensemble with members has finished a split"
    summary = json.loads(exported["ensemble"])
    settings = {m["method"]: readable_settings(m["params"]) for m in summary["members"]}
    return {
        "combiners": Counter(json.loads(text)["combiner"] for text in stored).most_common(),
        "combiner": summary["combiner"],
        "members": [f"{name} ({text})" if text else name for name, text in settings.items()],
        "split": split_of(exported),
    }


def _members(summary: dict[str, Any]) -> Iterator[tuple[str, bool, float, float, str]]:
    for member in summary["members"]:
        yield member["method"], True, member["weight"], member["gain"], ""
    for name, reason in (dict.fromkeys(summary["dropped"], "") | summary["left_out"]).items():
        yield name, False, 0.0, 0.0, without_folders(reason)
