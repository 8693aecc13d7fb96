"""The `inspect` command: how a file is read, before any time is spent on a run."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chainforest.cli import flags
from chainforest.cli.printing import print_table
from chainforest.data.options import DATE_ORDERS, all_but

if TYPE_CHECKING:
    from chainforest.data import Conventions, Dataset

_MOST_LABELS_SHOWN = 40
_MOST_NAMES_SHOWN = 5


@flags.with_reading_flags
def inspect(
    source: Annotated[str, Argument(metavar="FILE", help="A data file, or a data set's name.")],
    test: flags.Test = None,
    labels: flags.Labels = None,
    target: flags.Target = None,
    drop: flags.Drop = None,
    groups: flags.Groups = None,
    time: flags.Time = None,
    weights: flags.Weights = None,
    fold_column: flags.FoldColumn = None,
    data_dir: flags.DataDir = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    **reading: Any,
) -> None:
    """Show how data is read: its rows, features and labels, and what looks wrong."""
    options = all_but(locals(), "as_json", "reading")
    from chainforest.cli.data_summary import summarise
    from chainforest.data import load_dataset

    dataset = load_dataset(**options, **reading)
    summary = summarise(dataset)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(f"{dataset.name}: {dataset.kind_name}\n")
    for title, text in _overview(dataset, summary).items():
        print(f"  {title:<21}{text}")
    _print_frequencies(summary)
    for warning in dataset.warnings:
        print(f"Warning: {warning}")


def _overview(dataset: "Dataset", summary: Mapping[str, Any]) -> dict[str, str]:
    from chainforest.cli.data_summary import columns_by_type
    from chainforest.data.diagnostics.copies import copies_in

    lines = {"Rows": f"{summary['rows']:,}"}
    if summary["train_rows"] is not None:
        lines["Rows"] += f" ({summary['train_rows']:,} train, {summary['test_rows']:,} test)"
    if summary["groups"] is not None:
        lines["Groups"] = f"{summary['groups']:,}"
    if weights := summary["weights"]:
        lines["Weights"] = (
            f"{weights['lowest']:g} to {weights['highest']:g}, as informative as "
            f"{weights['effective_rows']:,.0f} equal rows"
        )
    elif dataset.weights_column:
        lines["Weights"] = "all equal"
    if folds := summary["folds"]:
        sizes = (f"{name}: {rows:,} rows" for name, rows in folds.items())
        lines["Folds"] = f"{len(folds)} ({_first_of(sizes)})"
    if (copies := copies_in(dataset)) is not None:
        lines["Copies"] = f"{len(copies) - len(set(copies.tolist())):,} rows copy an earlier row"
    lines["Features"] = f"{summary['features']:,}{' (sparse)' if summary['sparse'] else ''}"
    for kind, names in columns_by_type(dataset).items():
        shown = _first_of(filter(None, names))
        lines[f"  {kind}"] = f"{len(names):,} ({shown})" if shown else f"{len(names):,}"
    lines |= _conversions(dataset.conventions)
    lines["Missing cells"] = f"{summary['missing_cells']:,}"
    origin = f" (from '{dataset.target}')" if dataset.target else ""
    if dataset.kind == "multi-class":
        return lines | {"Classes": f"{summary['labels']:,}{origin}"}
    return lines | {
        "Labels": f"{summary['labels']:,}{origin}",
        "Cardinality": f"{summary['cardinality']:.3f} labels per row",
        "Distinct label sets": f"{summary['distinct_label_sets']:,}",
    }


def _conversions(conventions: "Conventions") -> dict[str, str]:
    """The columns that X does not hold as the file spells them."""
    orders = conventions.date_orders
    conversions = {
        "Order of dates": [
            f"{c}: {DATE_ORDERS[orders[c]]}" for c in conventions.dates if c in orders
        ],
        "Times, in seconds": conventions.durations,
        "Blank is a value": list(conventions.blanks),
        "Offset subtracted": [f"{c}: {offset:.15g}" for c, offset in conventions.offsets.items()],
    }
    return {title: _first_of(columns) for title, columns in conversions.items() if columns}


def _first_of(names: Iterable[str]) -> str:
    first = list(islice(names, _MOST_NAMES_SHOWN + 1))
    return ", ".join(first[:_MOST_NAMES_SHOWN] + ["…"] * (len(first) > _MOST_NAMES_SHOWN))


def _print_frequencies(summary: Mapping[str, Any]) -> None:
    """Commonest first. Of a long list, both ends: the rarest labels are where trouble lies."""
    counts = sorted(summary["label_counts"].items(), key=lambda item: -item[1])
    rows = [[name, f"{count:,}", f"{count / summary['rows']:.1%}"] for name, count in counts]
    if (hidden := len(rows) - _MOST_LABELS_SHOWN) > 1:
        half = _MOST_LABELS_SHOWN // 2
        rows[half:-half] = [[f"… {hidden:,} more; --json lists all", "", ""]]
    noun = "label" if summary["kind"] == "multi-label" else "class"
    print_table(None, [noun, "rows", "share"], rows, text_columns=1)
