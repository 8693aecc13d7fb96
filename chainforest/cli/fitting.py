"""The command `fit`."""

import sys
from time import monotonic
from typing import Annotated, Any

import typer
from typer import Argument, Option

from chainforest.budget import STARTED
from chainforest.cli import flags

INTERRUPTED = 130


@flags.with_reading_flags
def fit(
    file: Annotated[str, Argument(metavar="FILE", help="A data file or a catalogue name.")],
    out: Annotated[str, Option(help="The model's file.")],
    labels: flags.Labels = None,
    target: flags.Target = None,
    drop: flags.Drop = None,
    groups: flags.Groups = None,
    time: Annotated[
        str | None, Option(help="A column that orders the rows: score on later ones.")
    ] = None,
    weights: flags.Weights = None,
    fold_column: flags.FoldColumn = None,
    methods: Annotated[
        str | None,
        Option(help="One name or module:Class, or several to combine. [default: ensemble]"),
    ] = None,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take this model's members and settings.")
    ] = None,
    metric: Annotated[
        str | None, Option(help="What to aim at. [default: accuracy, or F1 for uneven classes]")
    ] = None,
    costs: flags.Costs = None,
    threshold: flags.SavedThreshold = None,
    positive: Annotated[
        str | None, Option(help="Of two classes, the one to find. [default: the rarer]")
    ] = None,
    min_accuracy: flags.MinAccuracy = None,
    trials: Annotated[
        int | None, Option(help="Tuning trials for each member. [default: 0]")
    ] = None,
    seed: Annotated[int | None, Option(help="For folds and methods. [default: 0]")] = None,
    workers: Annotated[int | None, Option(help="How many CPUs to use. [default: all]")] = None,
    budget: Annotated[
        str | None, Option(help="Save a model within this time, such as 90s, 2m or 1h.")
    ] = None,
    address: Annotated[str | None, Option(help="Join this Ray cluster: host:port or auto.")] = None,
    data_dir: flags.DataDir = None,
    trust_code: flags.TrustCode = False,
    **reading: Any,
) -> None:
    """Fit a model on all the rows, say what score to expect, and save it."""
    options = {name: value for name, value in locals().items() if name not in ("file", "reading")}
    clock = STARTED.set(monotonic())
    from chainforest.cli.writing import plain_warnings
    from chainforest.fitting.api import fit_and_describe
    from reports.wording.statements import doubt_line

    try:
        with plain_warnings():
            model, lines = fit_and_describe(file, **options, **reading)
    except KeyboardInterrupt:
        print(
            "\nInterrupted. Run the same command to go on from any finished fit.", file=sys.stderr
        )
        raise typer.Exit(INTERRUPTED) from None
    finally:
        STARTED.reset(clock)
    doubts = map(doubt_line, model.expected.doubts if model.expected else ())
    print(*lines, *doubts, f"Saved {model.method} to {out}", sep="\n")
