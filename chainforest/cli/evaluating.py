"""The command `evaluate`."""

from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chainforest.cli import flags
from chainforest.cli.printing import print_table
from chainforest.data.options import all_but
from chainforest.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from chainforest.models.evaluating.evaluation import Evaluation


@flags.with_reading_flags
def evaluate(
    paths: Annotated[
        list[str],
        Argument(metavar="MODEL... FILE", help="Saved models, then rows with their true labels."),
    ],
    out: Annotated[str | None, Option(help="A .csv, .tsv or .parquet file for the scores.")] = None,
    target: flags.ModelTarget = None,
    metric: Annotated[str | None, Option(help="What to rank by. [default: the model's]")] = None,
    costs: flags.Costs = None,
    positive: flags.ModelPositive = None,
    groups: Annotated[
        str | None, Option(help="A column of groups of related rows. [default: the model's]")
    ] = None,
    time: Annotated[
        str | None, Option(help="A column that orders the rows. [default: the model's]")
    ] = None,
    weights: flags.ModelWeights = None,
    min_accuracy: flags.MinAccuracy = None,
    keep_trained: Annotated[
        bool, Option("--keep-trained", help="Also score the rows that a model was trained on.")
    ] = False,
    trained_out: Annotated[
        str | None, Option(help="A file for the list of the rows that were trained on.")
    ] = None,
    thresholds: Annotated[
        bool, Option("--thresholds", help="Show what each threshold of a binary model would flag.")
    ] = False,
    thresholds_out: Annotated[str | None, Option(help="A file for that table.")] = None,
    trust_code: flags.TrustCode = False,
    **reading: Any,
) -> None:
    """Score saved models on a labelled file, compare them, and name what has drifted."""
    options = all_but(
        locals(), "paths", "out", "trained_out", "thresholds", "thresholds_out", "trust_code"
    )
    from chainforest.cli.writing import plain_warnings, refuse_unwritable, write_table
    from chainforest.models.archive import load_model
    from chainforest.models.evaluating import evaluation, tables
    from chainforest.models.evaluating.thresholds import threshold_rows

    *models, file = paths
    if not models or Path(file).suffix == ".model":
        raise InputError("Give one or more models, and then the labelled file: MODEL... FILE.")
    outs = {"--out": out, "--trained-out": trained_out, "--thresholds-out": thresholds_out}
    written: dict[Path, str] = {}
    for flag, path in outs.items():
        refuse_unwritable(path, *models, file, flag=flag)
        if path and (other := written.setdefault(Path(path).resolve(), flag)) != flag:
            raise InputError(f"{other} and {flag} name the same file. Choose another for one.")
    if twice := [name for place, name in enumerate(models) if name in models[:place]]:
        raise InputError(f"{twice[0]} is given twice. Name each model once.")
    with plain_warnings():
        loaded = {name: load_model(name, trust_code=trust_code) for name in models}
        found = evaluation.evaluate(loaded, Path(file), **options)
    cuts = threshold_rows(found) if thresholds or thresholds_out else None
    if cuts is not None and cuts.empty:
        raise InputError("Thresholds need a binary model with probabilities, and none was given.")
    _print_evaluation(found)
    if thresholds and cuts is not None:
        _print_thresholds(found, cuts)
    if out:
        write_table(tables.score_table(found), out)
        print(f"Scores: {out}")
    if trained_out:
        write_table(tables.trained_table(found), trained_out)
        print(f"Rows that were trained on: {trained_out}")
    if thresholds_out and cuts is not None:
        write_table(cuts, thresholds_out)
        print(f"Thresholds: {thresholds_out}")


def _print_evaluation(found: "Evaluation") -> None:
    """The main metrics, best model first. The file has them all."""
    from chainforest.core.metrics import metrics_for
    from chainforest.models.evaluating.tables import promised
    from chainforest.models.evaluating.wording import notes, number, verdict

    truth, first, comparison = found.truth, found.metric, found.comparison
    others = [m for m in metrics_for(truth.kind) if truth.kind in m.beside and m != first]
    rows = []
    for name in comparison.fits:
        interval = " to ".join(dict.fromkeys(map(number, comparison.interval(name))))
        promise = promised(found, name)
        rows.append((name, found.outputs[name], interval, number(promise and promise.score)))
    rows.append(("(majority)", found.majority, "", ""))
    cells = [
        [name, number(first.score_if_any(truth, outputs)), *beside]
        + [number(metric.score(truth, outputs)) for metric in others]
        for name, outputs, *beside in rows
    ]
    header = ["model", first.name, "95% interval", "promised", *(m.name for m in others)]
    print(*verdict(found), sep="\n")
    print_table(None, [name.replace("_", " ") for name in header], cells, text_columns=1)
    print(*notes(found), sep="\n")


def _print_thresholds(found: "Evaluation", cuts: "pd.DataFrame") -> None:
    from reports.wording.thresholds import threshold_cells, threshold_headings, threshold_notes

    for name, table in cuts.groupby("model", sort=False):
        header = [heading.lower() for heading in threshold_headings(table)]
        fits = [heading not in ("share flagged", "f1") for heading in header]  # in 80 columns
        cells = ([*compress(threshold_cells(row), fits)] for row in table.to_dict("records"))
        print()
        print_table(f"Where to cut {name}", [*compress(header, fits)], cells, text_columns=1)
        is_weighted = found.truth.weights is not None
        print(*threshold_notes(table, table["positive"].iloc[0], is_weighted), sep="\n")
