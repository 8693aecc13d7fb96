"""The command line. Each command imports what it needs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from chainforest.cli import evaluating, fitting, flags, inspection, predicting, serving
from chainforest.cli.printing import out_of_time, print_outcome, print_table
from chainforest.cli.resuming import resumable
from chainforest.data.options import all_but
from chainforest.errors import InputError
from chainforest.methods import EVERY_METHOD
from chainforest.shadowing import MODEL_PACKAGES, PACKAGES, refuse_shadowed_packages

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _before_any_command(context: typer.Context) -> None:
    """Find the best classifier for your data, learn by how much, and take the model with you."""
    needs_all = context.invoked_subcommand in ("fit", "run", "report", "export")
    refuse_shadowed_packages(PACKAGES if needs_all else MODEL_PACKAGES)


app.command()(fitting.fit)


@app.command()
@flags.with_reading_flags
def run(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A data file, a catalogue name, an experiment .toml, or a recipe: demo, "
            "rbcc-paper or stacking-paper.",
        ),
    ],
    out: Annotated[str | None, Option(help="A folder or a URI. [default: runs/NAME]")] = None,
    test: flags.Test = None,
    labels: flags.Labels = None,
    target: flags.Target = None,
    drop: flags.Drop = None,
    groups: flags.Groups = None,
    time: flags.Time = None,
    weights: flags.Weights = None,
    fold_column: flags.FoldColumn = None,
    methods: Annotated[str | None, Option(help="Names or module:Class, with commas.")] = None,
    folds: Annotated[int | None, Option(help="K-fold cross-validation. [default: 5]")] = None,
    holdout: Annotated[float | None, Option(help="The share of rows to test on.")] = None,
    ordered: Annotated[bool, Option("--ordered", help="Split the rows in time order.")] = False,
    split_copies: Annotated[
        bool, Option("--split-copies", help="Let copies of a row fall on both sides of a split.")
    ] = False,
    repeats: Annotated[int | None, Option(help="Repeats with new seeds. [default: 1]")] = None,
    trials: Annotated[
        int | None, Option(help="Tuning trials for each method. [default: 0]")
    ] = None,
    metric: Annotated[
        str | None, Option(help="What to tune for and rank by: a name or module:function.")
    ] = None,
    costs: flags.Costs = None,
    positive: flags.Positive = None,
    min_accuracy: flags.MinAccuracy = None,
    decision_rules: Annotated[
        bool | None,
        Option(help="Turn probabilities into the labels that suit the metric. [default: on]"),
    ] = None,
    seed: Annotated[
        int | None, Option(help="For splits, searches and methods. [default: 0]")
    ] = None,
    workers: flags.Workers = None,
    time_limit: Annotated[float | None, Option(help="Seconds allowed for each fit.")] = None,
    budget: Annotated[
        str | None, Option(help="End within this time, such as 90s, 2m or 1h.")
    ] = None,
    address: flags.Address = None,
    wait_for_workers: Annotated[
        str | None, Option(help="How long to wait for a cluster's missing nodes. [default: 5m]")
    ] = None,
    allow_failures: Annotated[
        bool, Option("--allow-failures", help="Exit with 0 even if a method failed.")
    ] = False,
    data_dir: flags.DataDir = None,
    **reading: Any,
) -> None:
    """Compare methods on data. Run it again to do only what is missing."""
    options = all_but(locals(), "allow_failures", "reading")
    options |= {"ordered": ordered or None, "split_copies": split_copies or None}
    with resumable("Finished work is stored: run the same command to go on."):
        from chainforest import api

        finished = api.run(**options, **reading)
    print_outcome(finished)
    has_failed = (finished.results["status"] == "failed").any() and not allow_failures
    raise typer.Exit(1 if has_failed or out_of_time(finished.results) else 0)


app.command()(inspection.inspect)


@app.command()
def report(run: flags.RunFolder) -> None:
    """Rebuild a run's report from its Parquet files, also while it is unfinished."""
    from reports.report import write_report
    from reports.store.folder import RunFolder

    try:
        print(write_report(RunFolder(run)))
    except OSError as error:
        raise InputError(str(error)) from None


@app.command()
def export(
    run: flags.RunFolder,
    out: Annotated[str, Option(help="The model's file.")],
    method: Annotated[str | None, Option(help="The method to refit. [default: the best]")] = None,
    dataset: Annotated[str | None, Option(help="For a run with several data sets.")] = None,
    threshold: flags.SavedThreshold = None,
    trust_code: flags.TrustCode = False,
) -> None:
    """Refit a run's method on all the rows, and save it with its preprocessing."""
    from chainforest.cli.writing import plain_warnings
    from chainforest.models import exporting

    with plain_warnings():
        model, verdict = exporting.refit_and_save(run, out, method, dataset, trust_code, threshold)
    print(verdict, *exporting.raw_notes(model), sep="\n")
    if threshold is not None and model.decision:
        rule = model.decision.describe(model.labels)
        print(f"Decision rule: {rule}. The run did not score these decisions; evaluate does.")
    print(f"Saved {model.method} to {out}")


app.command()(predicting.predict)
app.command()(serving.serve)
app.command()(serving.bundle)
app.command()(evaluating.evaluate)


@app.command()
@flags.with_reading_flags
def explain(
    model: flags.ModelFile,
    file: Annotated[str, Argument(metavar="FILE", help="Rows, best with their target.")],
    out: Annotated[str | None, Option(help="A .csv, .tsv or .parquet file for the table.")] = None,
    picture: Annotated[
        str | None, Option(help="A .svg, .png or .pdf file. [default: --out, as .svg]")
    ] = None,
    target: flags.ModelTarget = None,
    metric: Annotated[str | None, Option(help="What to measure. [default: the run's]")] = None,
    costs: flags.Costs = None,
    positive: flags.ModelPositive = None,
    weights: flags.ModelWeights = None,
    repeats: Annotated[int, Option(help="Shuffles of each column.")] = 5,
    rows: Annotated[
        int | None, Option(help="The most rows to sample. [default: 400 to 5000, by the width]")
    ] = None,
    columns: Annotated[
        int | None, Option(help="The most columns to measure. [default: all, or 100 of very many]")
    ] = None,
    seed: Annotated[int, Option(help="For the sample and the shuffles.")] = 0,
    trust_code: flags.TrustCode = False,
    **reading: Any,
) -> None:
    """Rank the columns by how much a saved model depends on them."""
    options = all_but(locals(), "model", "file", "out", "picture", "trust_code", "reading")
    from chainforest.cli.importances import PICTURES, print_importances, write_picture
    from chainforest.cli.writing import plain_warnings, refuse_unwritable, write_table
    from chainforest.models.archive import load_model

    refuse_unwritable(out, model, file)
    picture = picture or (out and str(Path(out).with_suffix(".svg")))
    refuse_unwritable(picture, model, file, flag="--picture", suffixes=PICTURES)
    with plain_warnings():
        table = load_model(model, trust_code=trust_code).explain(Path(file), **options, **reading)
    print_importances(table)
    if out:
        write_table(table, out)
        print(f"Table:   {out}")
    if picture:
        write_picture(table, picture)
        print(f"Picture: {picture}")


@app.command()
def methods() -> None:
    """List the methods."""
    kinds = {"multi-class": "binary, multi-class", "multi-label": "multi-label"}
    rows = [[m.name, kinds[m.kind], "yes" if m.default else "", m.summary] for m in EVERY_METHOD]
    print_table(None, ["method", "for", "default", "what it is"], rows, text_columns=4)


@app.command()
def datasets(data_dir: flags.DataDir = None) -> None:
    """List the data sets that are known by name."""
    from chainforest.data.catalogue import CATALOGUE, is_present
    from chainforest.data.catalogue.built_in import BUILT_IN

    rows = [[name, e.kind, "built in", e.description, e.credit] for name, e in BUILT_IN.items()]
    for name, entry in CATALOGUE.items():
        state = "cached" if is_present(name, data_dir) else "to download"
        kind = "binary" if entry.is_binary else entry.kind
        rows.append([name, kind, state, entry.description, entry.credit])
    print_table(None, ["name", "kind", "files", "what it is", "credit"], rows, text_columns=5)
