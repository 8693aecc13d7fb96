"""`chainforest fit` on TabArena's tables: its CPU, its promise, and its score beside a run's.

The folder is that of tabarena.py. The metric is ROC AUC for two classes, and log loss for more.
A promise is `kept` unless the test score is worse by more than the two intervals' half widths,
added in squares. The fits' seconds are by the clock, so the machine must be otherwise idle.
"""

import argparse
import math
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import race, watched

import chainforest
from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.one_sample import compare
from chainforest.models.model import Model
from reports.store.folder import RunFolder

MANY_ROWS = 100_000


def fitted(train: Path, out: Path, flags: list[str]) -> tuple[Model, dict[str, Any]]:
    is_binary = pd.read_parquet(train, columns=["target"])["target"].nunique() == 2
    flags = ["--target", "target", "--metric", "roc_auc" if is_binary else "log_loss", *flags]
    command = [sys.executable, "-m", "chainforest", "fit", train, "--out", out, *flags]
    if out.with_name(f"{out.name}.fits").exists():
        raise SystemExit(f"Delete {out}.fits: its stored fits would not be timed.")
    usage = watched(*command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    model = chainforest.load_model(out)
    fits = model.provenance["fit_seconds"]
    cost = {"s": usage.seconds, "CPU s": usage.cpu_seconds, "fits s": fits}
    return model, cost | {"CPU / fits": usage.cpu_seconds / fits}


def scores(model: Model, train: Path, test: Path, of_run: np.ndarray | None) -> dict[str, Any]:
    data, promised = chainforest.load_dataset(train, test=test, target="target"), model.expected
    metric, y = METRICS[promised.metric], data.y[data.train_rows :]
    truth = Truth(y, len(data.labels), model.positive and data.labels.index(model.positive))
    ours = model.predict_proba(test).reindex(columns=data.labels, fill_value=0.0).to_numpy()
    given = {"fit": ours} | ({} if of_run is None else {"run": of_run})
    outputs = {name: Outputs(found.argmax(axis=1), found) for name, found in given.items()}
    comparison = compare(outputs, truth, metric)
    score, (low, high) = metric.score(truth, outputs["fit"]), comparison.interval("fit")
    shortfall = metric.sign * (promised.score - score)
    explained = math.hypot(promised.high - promised.low, high - low) / 2
    row = {"metric": metric.name, "promised": promised.score, "low": promised.low}
    row |= {"high": promised.high, "test": score, "shortfall": shortfall, "explained": explained}
    row["kept"] = shortfall <= explained
    if of_run is not None:
        row |= {"run": metric.score(truth, outputs["run"]), "p": comparison.paired_tests[0].p_value}
    return row


def speeds(model: Model, test: Path) -> dict[str, float]:
    rows = pd.read_parquet(test).drop(columns="target")
    one, many = rows.iloc[:1], rows.sample(MANY_ROWS, replace=True, random_state=0)
    [for_one], [for_many] = (
        race(9, lambda: model.predict(one)),
        race(1, lambda: model.predict(many)),
    )
    start = time.perf_counter()
    model.predict(many)
    return {
        "one row ms": 1000 * for_one,
        f"{MANY_ROWS:,} rows s": time.perf_counter() - start,
        "on one thread s": for_many,
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--tables", nargs="+", help="by default, all in the folder")
    arguments.add_argument("--run", type=Path, help="the --out of tabarena.py")
    arguments.add_argument("--out", type=Path, default=Path("runs/fit"), help="for the models")
    options, flags = arguments.parse_known_args()  # the rest, such as --workers, go to fit
    warnings.simplefilter("ignore", UserWarning)
    folder, rows = options.folder, {}
    found = (path.name.removesuffix("-train.parquet") for path in folder.glob("*-train.parquet"))
    run = options.run and RunFolder(options.run / "run")
    results = run and run.tables("results")["results"].to_pandas()
    ran = set(results.query("method == 'ensemble' and status == 'ok'")["dataset"]) if run else ()
    for name in options.tables or sorted(found):
        train, test = (folder / f"{name}-{side}.parquet" for side in ("train", "test"))
        model, cost = fitted(train, options.out / f"{name}.model", flags)
        of_run = run.rankings(name, "ensemble", "test", 0)[0] if name in ran else None
        rows[name] = cost | scores(model, train, test, of_run) | speeds(model, test)
        (table := pd.DataFrame.from_dict(rows, orient="index")).to_csv(options.out / "fit.csv")
    print(f"\n{table.round(4).to_string()}")
    print(f"\nPromises kept: {table['kept'].sum()} of {len(table)}")
    print(f"CPU over that of the fits: {table['CPU s'].sum() / table['fits s'].sum():.2f}")


if __name__ == "__main__":
    main()
