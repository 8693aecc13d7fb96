"""Which method of a run is exported."""

from typing import Any

import pandas as pd

from chainforest.errors import InputError, suggestion


def choose_dataset(board: pd.DataFrame, dataset: str | None) -> str:
    if board.empty:
        raise InputError("This run has no finished result: every method was skipped.")
    names = list(board["dataset"].unique())
    if dataset is None and len(names) > 1:
        raise InputError(f"The run has several data sets. Give --dataset: {', '.join(names)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"The run has no data set '{dataset}'. {suggestion(dataset, names)}")
    return dataset or str(names[0])


def choose_method(board: pd.DataFrame, dataset: str, method: str | None) -> dict[str, Any]:
    board = board[board["dataset"] == dataset]
    if method is not None and method not in set(board["method"]):
        raise InputError(f"The run has no method '{method}'. {suggestion(method, board['method'])}")
    board = board[
        (board["finished"] > 0) & (board["method"] == (method or board["method"].iloc[0]))
    ]
    if board.empty:
        raise InputError(
            f"{method or 'No method'} has {'no' if method else 'a'} finished result in this run."
        )
    return dict(board.iloc[0])
