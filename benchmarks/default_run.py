"""What a default run on one split takes: on a generated table of ten columns, and on GoEmotions."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import watched
from sklearn.datasets import make_classification
from text_accuracy import goemotions

TEST_ROWS = 20_000


def table(work: Path, n_rows: int, n_classes: int) -> list[object]:
    X, y = make_classification(
        n_rows + TEST_ROWS,
        10,
        n_informative=8,
        n_classes=n_classes,
        n_clusters_per_class=8,
        flip_y=0.1,
        random_state=0,
    )
    rows = pd.DataFrame(X.astype("float32")).add_prefix("x").assign(y=y)
    rows[:n_rows].to_csv(train := work / "table.csv", index=False)
    rows[n_rows:].to_csv(test := work / "test.csv", index=False)
    return [train, "--test", test, "--target", "y"]


def measure(title: str, out: Path, data: list[object], metric: str) -> None:
    command = [sys.executable, "-m", "chainforest", "run", *data, "--out", out]
    print(f"\n{title}: {watched(*command, stdout=subprocess.DEVNULL)}")
    results = pd.read_parquet(out / "results.parquet").set_index("method")
    is_done = results["status"] == "ok"
    print(results.loc[is_done, [metric, "fit_seconds"]].round(4).to_string())
    for name, row in results[~is_done].iterrows():
        print(f"{name}: {row['status']}: {row['error']}")
    summary = json.loads(results.loc["ensemble", "ensemble"])
    kept = [f"{member['method']} {member['weight']:.2f}" for member in summary["members"]]
    print(f"The ensemble keeps {', '.join(kept)}; it drops {summary['dropped']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goemotions", type=Path, help="a folder with goemotions/{train,test}.tsv")
    parser.add_argument("--rows", type=int, default=100_000, help="of training; 0 for no table")
    parser.add_argument("--classes", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if options.rows:
            data = table(Path(work), options.rows, options.classes)
            measure(f"{options.rows:,} rows", Path(work, "table"), data, "accuracy")
        if options.goemotions:
            data = goemotions(options.goemotions)
            measure("GoEmotions", Path(work, "goemotions"), data, "subset_accuracy")


if __name__ == "__main__":
    main()
