"""The command `fit`."""

from typing import Annotated, Any

from typer import Argument, Option

from chainforest.cli import flags
from chainforest.cli.resuming import resumable
from chainforest.data.options import all_but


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
    positive: flags.Positive = None,
    min_accuracy: flags.MinAccuracy = None,
    trials: Annotated[
        int | None, Option(help="Tuning trials for each member. [default: 0]")
    ] = None,
    seed: Annotated[int | None, Option(help="For folds and methods. [default: 0]")] = None,
    workers: flags.Workers = None,
    budget: Annotated[
        str | None, Option(help="Save a model within this time, such as 90s, 2m or 1h.")
    ] = None,
    address: flags.Address = None,
    data_dir: flags.DataDir = None,
    trust_code: flags.TrustCode = False,
    **reading: Any,
) -> None:
    """Fit a model on all the rows, say what score to expect, and save it."""
    options = all_but(locals(), "file")
    with resumable("Run the same command to go on from any finished fit."):
        from chainforest.cli.writing import plain_warnings
        from chainforest.fitting.api import fit_and_describe
        from reports.wording.statements import doubt_line

        with plain_warnings():
            model, lines = fit_and_describe(file, **options)
    doubts = map(doubt_line, model.expected.doubts if model.expected else ())
    print(*lines, *doubts, f"Saved {model.method} to {out}", sep="\n")
