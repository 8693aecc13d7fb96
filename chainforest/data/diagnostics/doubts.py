"""Why a data set's scores may be too good. A verdict repeats each doubt.

The first sentence of a doubt is the fact, which a paper's protocol quotes. Remedies follow it.
"""

import shlex
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from chainforest.data.dataset import Dataset
from chainforest.data.diagnostics.copies import copies_in
from chainforest.data.diagnostics.target_copies import find_copies
from chainforest.data.spelling import listed, quoted

_MOST_COPIES = 20


def column_doubts(dataset: Dataset, ids: Sequence[int]) -> list[str]:
    """`ids` are the places in X of IDs that are still features."""
    names = [dataset.features[place].name or str(place + 1) for place in ids]
    numbering = (
        f"Column {listed(names)} only numbers or names the rows, so what a method learns from it "
        "will not hold for new rows. Leave it out."
    )
    return [*_copies_of_the_target(dataset), *[numbering] * bool(ids)]


def given_split_doubts(dataset: Dataset) -> list[str]:
    """Those of the split that the data came with."""
    if (cut := dataset.train_rows) is None:
        return []
    doubts = repeat_doubts(dataset, [(np.arange(cut), np.arange(cut, len(dataset.y)))])
    groups, times = dataset.groups, dataset.times
    if groups is not None and (count := len(np.intersect1d(groups[:cut], groups[cut:]))):
        doubts.append(
            f"The training and the test rows share {count:,} of their groups. "
            "To keep groups apart, split anew with --folds or --holdout."
        )
    if times is not None and (count := int((times[cut:] < times[:cut].max()).sum())):
        doubts.append(
            f"Of the test rows, {count:,} {'is' if count == 1 else 'are'} earlier than the last "
            "training row. To test on later rows only, split anew with --folds or --holdout."
        )
    return doubts


def user_fold_doubts(dataset: Dataset) -> list[str]:
    if not (dataset.folds and (count := dataset.folds.parted(dataset.groups))):
        return []
    return [
        f"The folds from {dataset.folds.origin} put {count:,} of the groups on both sides of a "
        "split. To keep groups apart, give folds that do, or none of your own."
    ]


def order_doubts(dataset: Dataset) -> list[str]:
    """For splits that take the order of the rows for their order in time."""
    if dataset.times is not None or (column := dataset.shuffled_dates) is None:
        return []
    return [
        f"The rows were split in file order, but by column {quoted(column)} they are not in time "
        "order, so methods may have learned from later rows than they were tested on. If that "
        f"column is the time of recording, use --time {shlex.quote(column)} in place of --ordered."
    ]


def repeat_doubts(dataset: Dataset, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[str]:
    """Of the test rows that copy a training row of their split."""
    if (copies := copies_in(dataset)) is None:
        return []
    is_tested, repeats = np.zeros((2, len(copies)), bool)
    for train, test in splits:
        is_tested[test] = True
        repeats[test] |= np.isin(copies[test], copies[train])
    if not (count := int(repeats.sum())):
        return []
    subject = "One test row repeats" if count == 1 else f"{count:,} test rows repeat"
    return [
        f"{subject} a training row, out of {is_tested.sum():,}, which flatters the methods that "
        "remember rows."
    ]


def _copies_of_the_target(dataset: Dataset) -> Iterator[str]:
    names = [feature.name for feature in dataset.features]
    for part, labels in islice(find_copies(dataset), _MOST_COPIES):
        column = dataset.conventions.source_columns(names)[part]
        name = names[column]
        given = "the target"
        if dataset.kind == "multi-label":
            given = f"the label {listed([dataset.labels[label] for label in labels])}"
        remedy = f" with --drop {shlex.quote(name)}" if name else ""
        yield (
            f"Column {quoted(name or str(column + 1))} gives {given} away, so the scores will be "
            f"too good. Unless new rows will have it, leave it out{remedy}."
        )
