"""How a data set was split, in words."""

from reports.analysis.study import Study
from reports.html.wording import counted

_SINGLE = {
    "test": "The data set's own test rows",
    "holdout": "A random holdout",
    "time": "A split in time order",
}


def splitting(study: Study) -> str:
    splits = study.plan.drop_duplicates(["split", "repeat"])
    if splits.empty:
        return ""
    names, repeats = splits["split"].unique(), splits["repeat"].nunique()
    text = _SINGLE.get(names[0], counted(len(names), "fold"))
    if repeats > 1:
        is_fixed = names[0] in ("test", "time")
        text += f", with {repeats} seeds" if is_fixed else f", repeated {repeats} times"
    train, test = (
        f"{'about ' if sizes.nunique() > 1 else ''}{sizes.mean():,.0f}"
        for sizes in (splits["train_rows"], splits["test_rows"])
    )
    # A data set's own test rows are taken as they come, and may share groups with the rest.
    is_grouped = study.comparison.groups is not None and names[0] != "test"
    grouped = " Groups of rows are kept whole." if is_grouped else ""
    return f"{text}: {train} rows to train on and {test} to test on.{grouped}"
