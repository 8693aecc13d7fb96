"""Whether the rows to explain a model on are ones that it was trained on."""

import numpy as np

_MEANING = (
    "On its training rows a model leans on what it has memorised, so a useless column can look "
    "important."
)


def trained_count(digests: np.ndarray, trained: np.ndarray | None) -> int | None:
    return None if trained is None else int(np.isin(digests, trained).sum())


def overlap_note(count: int | None, rows: int, trained: np.ndarray | None) -> str | None:
    """None where no row is a training row."""
    if count is None or trained is None:
        return (
            "This model does not record which rows it was trained on, so it cannot tell whether "
            f"these are among them. {_MEANING} Export it again to have that checked."
        )
    if not count:
        return None
    # A new row equals a training row about as often as a training row equals another.
    repeats = np.unique(trained, return_counts=True)[1]
    chance = repeats[repeats > 1].sum() / len(trained)
    which = f"all {rows:,} of these" if count == rows else f"{count:,} of these {rows:,}"
    if count <= rows * chance + 3 * np.sqrt(rows * chance * (1 - chance)):
        return (
            f"The model was trained on rows with the same values as {which} rows. That may be "
            f"chance: {_percent(chance)} of its training rows repeat another."
        )
    by_chance = f" About {_percent(chance)} would match by chance." if chance >= 0.005 else ""
    return (
        f"The model was trained on {which} rows.{by_chance} {_MEANING} Rows that it has not seen "
        "give a fairer ranking."
    )


def _percent(share: float) -> str:
    return f"{100 * share:.{3 if share > 0.99 else 2}g}%"
