"""`predict`'s rows for a request's rows, as JSON."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from chainforest.data import ReadingWarning
from chainforest.data.spelling import quoted
from chainforest.errors import InputError
from chainforest.models.model import Model
from chainforest.models.output import MOST_REASONS
from chainforest.models.serving.grouping import alike_rows
from chainforest.models.serving.rows import Row, RowChecker, RowError, parse

# These bound how long a request keeps the others waiting. Reasons cost hundreds of predictions.
_ROWS_AT_ONCE, _ROWS_WITH_REASONS, _CELLS_AT_ONCE = 500, 5, 1_000_000
_TURN_SECONDS = 0.05


class Options(BaseModel, extra="forbid", frozen=True):
    """All that a request may choose."""

    with_probabilities: bool = Field(
        default=False, description="Add each class's or label's probability."
    )
    keep: list[str] = Field(default=[], description="Keys to copy into the answer, with commas.")
    reasons: int = Field(
        default=0, ge=0, le=MOST_REASONS, description="Add this many reasons for each row."
    )
    as_list: bool = Field(default=False, description="Give a row's labels as one list.")
    threshold: float | None = Field(
        default=None, ge=0, le=1, description="Predict the positive class from this probability up."
    )
    positive: str | None = Field(default=None, description="Of two classes, the positive one.")
    min_accuracy: str | None = Field(
        default=None, description="Mark rows for review, so that the rest are so often right."
    )

    @property
    def kept(self) -> list[str]:
        return [name for given in self.keep for name in map(str.strip, given.split(",")) if name]


class Answerer:
    """For one thread at a time. `defaults` and `reading` are the server's flags."""

    def __init__(self, model: Model, defaults: Options, reading: Mapping[str, Any]) -> None:
        self.model, self.defaults = model.with_embeddings(reading), defaults
        self._reading = {name: value for name, value in reading.items() if name != "embeddings"}
        self.checker = RowChecker(model)
        self._is_matrix = self.checker.are_lists and all(
            column.kind == "number" for column in self.checker.columns
        )
        # Also loads what the model loads on first use, and shows a wrong flag at the start.
        self.example_answer = self._answer_to_example(defaults)

    def turns(self, body: bytes | bytearray, options: Options) -> Iterator[str | None]:
        """None wherever another request may take a turn, and at last the answers."""
        due, keep, columns = monotonic() + _TURN_SECONDS, options.kept, self.checker.columns
        most = _ROWS_WITH_REASONS if options.reasons else _ROWS_AT_ONCE
        step, given, blocks = max(min(most, _CELLS_AT_ONCE // len(columns)), 1), parse(body), []
        for start in range(0, len(given), step):
            numbered = enumerate(given[start : start + step], start + 1)
            checked = [self.checker.check(row, number, keep) for number, row in numbered]
            rows, answers = [row for row, _ in checked], [kept for _, kept in checked]
            for group in alike_rows(rows, columns, self.model.conventions):
                if monotonic() > due:
                    yield None
                    due = monotonic() + _TURN_SECONDS
                found = self._predict_or_blame({start + 1 + p: rows[p] for p in group}, options)
                _refuse_clash(keep, found[0])
                for place, answer in zip(group, found, strict=True):
                    answers[place] |= answer
            blocks.append(json.dumps(answers, separators=(",", ":"))[1:-1])
        yield f"[{','.join(blocks)}]"

    def _answer_to_example(self, options: Options) -> Row:
        row, _ = self.checker.check(self.checker.example, 1)
        with warnings.catch_warnings(action="ignore", category=ReadingWarning):
            [answer] = self._predict([row], options)
        _refuse_clash(options.kept, answer)
        return answer

    def _predict_or_blame(self, rows: dict[int, Row], options: Options) -> list[Row]:
        """Halves the rows until one fails alone. Some fail only together, as '5' and '4%' do."""
        try:
            return self._predict(list(rows.values()), options)
        except ValueError as error:  # by which a user's estimator refuses a row, too
            if len(rows) == 1:
                self._answer_to_example(options)  # which fails if the options are to blame
                raise self._row_error(min(rows), str(error)) from None
        numbered, middle = list(rows.items()), len(rows) // 2
        halves = (dict(numbered[:middle]), dict(numbered[middle:]))
        return [answer for half in halves for answer in self._predict_or_blame(half, options)]

    def _row_error(self, number: int, message: str) -> RowError:
        problem = re.sub(r"^X(, row 1)?[,:] ", "", message)
        for column in self.checker.columns:
            # A column without a name is called 'column 3'.
            for title in (f"column {quoted(column.name)}: ", f"{column.name}: "):
                if problem.startswith(title):
                    return RowError(number, column.name, problem.removeprefix(title))
        return RowError(number, None, problem)

    def _predict(self, rows: list[Row], options: Options) -> list[Row]:
        source: Any = rows
        if self._is_matrix and not any(isinstance(v, str) for row in rows for v in row.values()):
            source = np.array([list(row.values()) for row in rows], np.float64)
        asked = options.model_dump(exclude={"keep"}, exclude_defaults=True)
        table = self.model.predict(source, **asked, **self._reading)
        cells = zip(*(_plain(column) for _, column in table.items()), strict=True)
        return [dict(zip(table.columns, row, strict=True)) for row in cells]


def _plain(column: pd.Series) -> list[Any]:
    """JSON has no NaN."""
    return [None if value is pd.NA or value != value else value for value in column.tolist()]


def _refuse_clash(keep: Sequence[str], answer: Row) -> None:
    if clash := next((name for name in keep if name in answer), None):
        raise InputError(f"The answer has a key {quoted(clash)} of its own, so it cannot be kept.")
