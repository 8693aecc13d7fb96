"""How a data set was split, in words."""

from reports.analysis.study import Study, is_in_time_order
from reports.wording.phrases import counted, listed


def splitting(study: Study) -> str:
    splits = study.splits
    if splits.empty:
        return ""
    names, repeats = splits["split"].unique(), splits["repeat"].nunique()
    order = time_order(study)
    text = {
        "test": "The data set's own test rows",
        "holdout": "A random holdout",
        "time": f"A split {order}",
    }.get(names[0], f"{counted(len(names), 'fold')} {order}".strip())
    if study.folds_from:
        text = f"{counted(len(names), 'fold')} from {study.folds_from}"
    elif repeats > 1:
        is_fixed = names[0] == "test" or order
        text += f", with {repeats} seeds" if is_fixed else f", repeated {repeats} times"
    train, test = (
        f"{'about ' if sizes.nunique() > 1 else ''}{sizes.mean():,.0f}"
        for sizes in (splits["train_rows"], splits["test_rows"])
    )
    kept = {
        "groups": "Groups of rows are kept whole.",
        "copies": "No method trains on a copy of a test row.",
    }
    sentences = [f"{text}: {train} rows to train on and {test} to test on."]
    sentences += [kept[unit] for unit in kept_together(study)]
    sentences += [f"Rows are {weighting(study)}."] * bool(weighting(study))
    return " ".join([*sentences, *filter(None, [left_out_ids(study)])])


def weighting(study: Study) -> str:
    """Empty where all rows count alike."""
    column = f" by column '{study.weights_column}'" if study.weights_column else ""
    return "" if study.weights is None else f"weighted{column} in training and in every score"


def time_order(study: Study) -> str:
    """Empty for splits that are not in time order."""
    column = f" by column '{study.time}'" if study.time else ""
    return f"in time order{column}" if is_in_time_order(study.plan, study.rows) else ""


def kept_together(study: Study) -> list[str]:
    """A data set's own test rows or folds are taken as they come, and may part groups."""
    is_given = study.folds_from or (study.splits["split"] == "test").any()
    return [] if is_given else study.kept_together


def left_out_ids(study: Study) -> str:
    names = [f"'{name}'" for name in study.id_columns]
    if len(names) > 1:
        return f"Columns {listed(names)} were left out as IDs."
    return f"Column {names[0]} was left out as an ID." if names else ""


def resampled_units(study: Study) -> str:
    """What the bootstrap draws."""
    if study.comparison.time_ranks is not None:
        return "blocks of test rows that are neighbours in time"
    if study.comparison.groups is None:
        return "the test rows"
    if study.kept_together == ["copies"]:
        return "the test rows, each with its copies"
    return "whole groups of test rows"
