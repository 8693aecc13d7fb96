"""`--costs` on TabArena's tables: the test cost, beside that of the best threshold in hindsight.

The folder is that of tabarena.py. A miss of the rarer class costs `--miss` false alarms. Hindsight
cuts the same ensemble's test probabilities where the test labels make it cheapest.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import chainforest
from reports.store.folder import RunFolder

TABLES = ["bank-marketing", "coil2000_insurance_policies", "churn"]


def measured(name: str, options: argparse.Namespace) -> dict[str, float]:
    train, test = (options.folder / f"{name}-{side}.parquet" for side in ("train", "test"))
    data, miss = chainforest.load_dataset(train, test=test, target="target"), options.miss
    how = {"methods": "ensemble", "costs": {"miss": miss}, "workers": options.workers}
    run = chainforest.run(data, options.out / name, **how)
    [row] = run.leaderboard.query("method == 'ensemble'").to_dict("records")
    positive = data.labels.index(row["positive"])
    probabilities = RunFolder(run.path).rankings(data.name, "ensemble", "test", 0)[0][:, positive]
    is_positive = data.y[data.train_rows :] == positive

    def cost(threshold: float) -> float:
        return float(
            np.mean((is_positive != (probabilities >= threshold)) * np.where(is_positive, miss, 1))
        )

    best = min(map(cost, [*np.unique(probabilities), np.inf]))
    return {
        "ours": row["cost"],
        "hindsight": best,
        "excess %": 100 * (row["cost"] / best - 1),
        "uncalibrated": cost(1 / (1 + miss)),
        "at 0.5": cost(0.5),
        "everyone": cost(0),
        "nobody": cost(np.inf),
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--tables", nargs="+", default=TABLES)
    arguments.add_argument("--miss", type=float, default=10)
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--out", type=Path, default=Path("runs/mistake-costs"))
    options = arguments.parse_args()
    table = pd.DataFrame({name: measured(name, options) for name in options.tables}).T
    print(f"\n{table.round(4).to_string()}\n\nMean excess: {table['excess %'].mean():.1f}%")


if __name__ == "__main__":
    main()
