"""`lightgbm`, `linear` and `svm` beside stock `LGBMClassifier`, on twelve tables and on Adult.

The data folder must hold what tables.py names, and adult/adult-{train,test}.csv.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
from harness import parser
from tables import experiment, quoted, twelve_tables

import chainforest

STOCK = '{ method = "lightgbm:LGBMClassifier", name = "stock", params = { verbose = -1 } }'


def study(path: Path, methods: list[str], folder: Path) -> Path:
    adult = f"""name = "adult"
        source = {quoted(folder / "adult/adult-train.csv")}
        test = {quoted(folder / "adult/adult-test.csv")}
        read = {{ header_row = 0, rename_classes = "<=50K. -> <=50K, >50K. -> >50K" }}"""
    top = f'metric = "log_loss"\nmethods = [{", ".join([*map(json.dumps, methods), STOCK])}]'
    return experiment(path, top, [*twelve_tables(folder).values(), adult])


def show(results: pd.DataFrame, column: str) -> None:
    table = results.pivot(index="dataset", columns="method", values=column)
    twelve = table.drop(index="adult")
    mean = twelve.mean(skipna=False).to_frame("mean").T
    print(f"\n{column}\n{pd.concat([twelve, mean, table.loc[['adult']]]).round(4).to_string()}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--methods", default="lightgbm,linear,svm")
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--out", default="runs/contenders")
    options = arguments.parse_args()
    if not options.data_dir:
        arguments.error("give --data-dir, since bank, shoppers and Adult are not in the catalogue")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.data_dir).resolve()
        path = study(Path(scratch, "contenders.toml"), options.methods.split(","), folder)
        run = chainforest.run(
            path, options.out, data_dir=options.data_dir, workers=options.workers, quiet=True
        )
    for column in ("log_loss", "accuracy", "fit_seconds"):
        show(run.results, column)


if __name__ == "__main__":
    main()
