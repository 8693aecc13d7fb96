"""Matching two files that have no header, whose names 'column 1', … only say where a column is."""

from collections.abc import Sequence

from chainforest.data.conventions import Conventions
from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.errors import InputError


def filled_width(table: Table) -> int:
    """The width without the empty fields that a delimiter at the end of each line makes."""
    return int(table.names[-1].removeprefix("column "))


def names_in(table: Table, features: Sequence[str], trained: Conventions) -> Sequence[str]:
    """What this table calls the features, if it lacks the outcome or holds only the features."""
    full = trained.headerless_width
    if full is None or table.headerless_width is None:
        return features
    outcome = set(trained.headerless_outcome)
    everything = [f"column {number}" for number in range(1, full + 1)]
    for layout in (everything, [name for name in everything if name not in outcome], features):
        if filled_width(table) <= len(layout) <= table.headerless_width:
            name_here = dict(zip(layout, everything, strict=False))
            return [name_here[name] for name in features]
    raise InputError(
        f"{table.source} has {filled_width(table)} columns, but the training file has {full}. "
        "Without a header they are matched by position, so give all of them, or all but "
        f"{listed(trained.headerless_outcome)}, or only the {len(features)} features."
    )


def columns_in(table: Table, features: Sequence[str], trained: Conventions) -> list[int]:
    """With dropped columns, the width alone does not say which columns a shorter file lacks."""
    full, width = trained.headerless_width or 0, table.headerless_width or 0
    if len(features) < full - len(trained.headerless_outcome) and len(features) < width < full:
        table.warnings.append(
            f"{table.source} has fewer columns than the training file, and was read as lacking "
            f"{listed(trained.headerless_outcome)}. If it lacks others, give all {full} columns."
        )
    return table.find(names_in(table, features, trained), "the model")


def require_same_width(test: Table, train: Table) -> None:
    if test.headerless_width is None or train.headerless_width is None:
        return
    if not filled_width(test) <= filled_width(train) <= test.headerless_width:
        raise InputError(
            f"{test.source} has {filled_width(test)} columns, but {train.source} has "
            f"{filled_width(train)}. Without a header they are matched by position, so give the "
            "same columns in both."
        )
