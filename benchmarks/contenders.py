"""`lightgbm`, `linear` and `svm` beside stock `LGBMClassifier`, on twelve tables and on Adult.

The ten UCI sets come from the catalogue. The data folder must also hold, as UCI publishes them,
bank/bank-additional.csv, shoppers/online_shoppers_intention.csv and adult/adult-{train,test}.csv.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
from harness import parser

import chainforest

UCI = ("balance", "bupa", "german", "heart", "magic")
UCI += ("mfeat-mor", "mfeat-zer", "pima", "segment", "sonar")
STOCK = '{ method = "lightgbm:LGBMClassifier", name = "stock", params = { verbose = -1 } }'


def experiment(methods: list[str], folder: Path) -> str:
    def file(name: str) -> str:
        return json.dumps(str(folder / name))

    halves = "splits = { holdout = 0.5 }"
    tables = [f'source = "{name}"\n{halves}' for name in UCI]
    tables += [
        f"""name = "bank"
        source = {file("bank/bank-additional.csv")}
        target = "y"
        drop = "duration"
        {halves}""",
        f"""name = "shoppers"
        source = {file("shoppers/online_shoppers_intention.csv")}
        target = "Revenue"
        {halves}""",
        f"""name = "adult"
        source = {file("adult/adult-train.csv")}
        test = {file("adult/adult-test.csv")}
        read = {{ header_row = 0, rename_classes = "<=50K. -> <=50K, >50K. -> >50K" }}""",
    ]
    top = f'metric = "log_loss"\nmethods = [{", ".join([*map(json.dumps, methods), STOCK])}]'
    return "\n[[datasets]]\n".join([top, *tables])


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
        path = Path(scratch, "contenders.toml")
        path.write_text(experiment(options.methods.split(","), Path(options.data_dir).resolve()))
        run = chainforest.run(
            path, options.out, data_dir=options.data_dir, workers=options.workers, quiet=True
        )
    for column in ("log_loss", "accuracy", "fit_seconds"):
        show(run.results, column)


if __name__ == "__main__":
    main()
