"""`ensemble` on TabArena's tables, against the entries that TabArena publishes.

The folder holds NAME-train.parquet and NAME-test.parquet, with the class in `target`, and
published.csv, with each entry's `metric_error` by `dataset` and `method`. The error is 1 - ROC AUC
for two classes, and log loss for more. The score is the share of the entries with a greater error.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from harness import show_with_mean
from tables import experiment, quoted

import chainforest

PEERS = ("CAT (default)", "AutoGluon 1.4 (best, 4h)", "AutoGluon 1.5 (extreme, 4h)")


def errors(results: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """By table and method."""
    is_binary = results["dataset"].isin(published.query("metric == 'roc_auc'")["dataset"])
    found = results.assign(error=(1 - results["roc_auc"]).where(is_binary, results["log_loss"]))
    return found.pivot(index="dataset", columns="method", values="error")


def shares_beaten(ours: pd.DataFrame, entries: pd.DataFrame) -> pd.DataFrame:
    """A published entry is compared with the others."""
    shares = {}
    for name, error in ours.items():
        others = entries.drop(columns=name, errors="ignore").loc[ours.index]
        share = others.gt(error, axis=0).sum(axis=1) / others.count(axis=1)
        shares[name] = share.where(error.notna())
    return pd.DataFrame(shares)


def as_integers(folder: Path, name: str, out: Path) -> None:
    """The table's files again, with each category's digits as a plain integer."""
    for side in ("train", "test"):
        table = pd.read_parquet(folder / f"{name}-{side}.parquet")
        for column in table.columns.drop("target"):
            table[column] = table[column].astype(str).str.extract(r"(\d+)")[0].astype("int64")
        table.to_parquet(out / f"{name}-{side}.parquet")


def run(folder: Path, names: list[str], out: Path) -> pd.DataFrame:
    tables = (
        f"""name = "{name}"
        source = {quoted(folder / f"{name}-train.parquet")}
        test = {quoted(folder / f"{name}-test.parquet")}
        target = "target\""""
        for name in names
    )
    study = experiment(out / "tabarena.toml", 'metric = "roc_auc"', tables)
    return chainforest.run(study, out / "run", methods="ensemble").results


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--tables", nargs="+", help="by default, all in the folder")
    arguments.add_argument("--integers", action="store_true", help="give the columns as integers")
    arguments.add_argument("--out", type=Path, default=Path("runs/tabarena"))
    options = arguments.parse_args()
    folder, out = options.folder.resolve(), options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    published = pd.read_csv(folder / "published.csv")
    entries = published.pivot(index="dataset", columns="method", values="metric_error")
    found = (path.name.removesuffix("-train.parquet") for path in folder.glob("*-train.parquet"))
    names = options.tables or sorted(found)
    if options.integers:
        for name in names:
            as_integers(folder, name, out)
        folder = out

    results = run(folder, names, out)
    ours, rows = errors(results, published), results.query("method == 'ensemble'")
    rows = rows.set_index("dataset")
    compared = ours[["ensemble"]].join(entries[list(PEERS)])
    print(f"\nError\n{compared.round(4).to_string()}")
    shares = shares_beaten(compared, entries).join(rows["fit_seconds"])
    show_with_mean("Share of the published entries beaten", shares)
    kept = pd.DataFrame(m for text in rows["ensemble"] for m in json.loads(text)["members"])
    members = {
        "share alone": shares_beaten(ours.drop(columns="ensemble"), entries).mean(),
        "tables that keep it": kept["method"].value_counts(),
        "mean weight": kept.groupby("method")["weight"].sum() / len(rows),
        "% more loss without it": 100 * kept.groupby("method")["gain"].sum() / len(rows),
    }
    print(f"\nMembers\n{pd.DataFrame(members).round(3).to_string()}")


if __name__ == "__main__":
    main()
