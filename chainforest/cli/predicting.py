"""The `predict` command."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

from rich import progress as bars
from rich.console import Console
from typer import Argument, Option

from chainforest.cli import flags
from chainforest.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SECONDS_BETWEEN_LINES = 5.0


@flags.with_reading_flags
def predict(
    model: flags.ModelFile,
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="New rows; columns match by name. For a model of one text column, also a text.",
        ),
    ],
    out: Annotated[
        str | None, Option(help="A .csv, .tsv or .parquet file. [default: print]")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="Columns of FILE to put first, such as an ID, with commas.")
    ] = None,
    with_probabilities: Annotated[
        bool, Option("--with-probabilities", help="Add a column p(CLASS) for each class or label.")
    ] = False,
    reasons: Annotated[
        int, Option(help="Add so many columns or words that moved each row's probability most.")
    ] = 0,
    as_list: Annotated[
        bool, Option("--as-list", help="Give labels as one column with a list.")
    ] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Give probabilities in place of predictions.")
    ] = False,
    threshold: Annotated[
        float | None, Option(help="Predict the positive class from this probability up.")
    ] = None,
    positive: flags.ModelPositive = None,
    min_accuracy: flags.MinAccuracy = None,
    trust_code: flags.TrustCode = False,
    **reading: Any,
) -> None:
    """Predict the labels of new rows with a saved model."""
    from chainforest.cli.writing import plain_warnings, refuse_unwritable, write_tables
    from chainforest.data.spelling import quoted
    from chainforest.models.archive import load_model

    if probabilities and (threshold is not None or positive is not None):
        raise InputError("--threshold and --positive decide classes. Leave out --probabilities.")
    if probabilities and (with_probabilities or reasons or as_list or min_accuracy):
        raise InputError("--probabilities gives nothing else. Use --with-probabilities instead.")
    refuse_unwritable(out, model, file)
    with plain_warnings(), _ending_cleanly():
        loaded = load_model(model, trust_code=trust_code)
        if is_text := loaded.reader.is_the_text(file):
            print(f"No file is named {quoted(file)}, so it was read as a text.", file=sys.stderr)
        progress = _Progress(is_printed=out is None)
        output = loaded.output(
            reading,
            threshold,
            positive,
            keep=keep and (keep[0] if len(keep) == 1 else ",".join(keep)),
            only_probabilities=probabilities,
            with_probabilities=with_probabilities,
            reasons=reasons,
            as_list=as_list,
            min_accuracy=min_accuracy,
            after_row=progress.advance,
        )
        with progress:
            source = file if is_text else Path(file)
            blocks, progress.total = loaded.reader.blocks(source, reading, output.needs_given)
            write_tables(progress.counted(output.tables(blocks)), out)


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """`kill` unwinds as Ctrl-C does, which removes the unfinished file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Progress:
    """A bar on a terminal, unless the rows go there too. A log gets a line now and then."""

    def __init__(self, is_printed: bool) -> None:
        self.total: int | None = None
        self._done, self._due = 0, monotonic() + SECONDS_BETWEEN_LINES
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            bars.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )
        self._has_bar = self._console.is_terminal and not (is_printed and sys.stdout.isatty())
        self._task = self._bar.add_task("Reading", total=None)

    def __enter__(self) -> "_Progress":
        if self._has_bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bar:
            self._bar.stop()

    def counted(self, tables: Iterator["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        written = 0
        for table in tables:
            yield table
            if not written:  # a log shows at once that more blocks follow
                self._due = 0
            written += len(table)
            self.advance(written - self._done)

    def advance(self, rows: int = 1) -> None:
        self._done = done = self._done + rows
        said = f"Predicted {done:,}{f' of {self.total:,}' if self.total else ''} rows"
        self._bar.update(self._task, completed=done, total=self.total, description=said)
        if not self._console.is_terminal and done != self.total and monotonic() >= self._due:
            print(said, file=sys.stderr, flush=True)
            self._due = monotonic() + SECONDS_BETWEEN_LINES
