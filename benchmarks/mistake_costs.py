"""`--costs` on TabArena's tables: the test cost, beside that of the best threshold in hindsight.

The folder is that of tabarena.py. A miss of the rarer class costs `--miss` false alarms. Hindsight
cuts the same ensemble's test probabilities where the test labels make it cheapest. It is measured
for a run's ensemble, and for the saved model of `fit`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import chainforest
from reports.store.folder import RunFolder

TABLES = ["bank-marketing", "coil2000_insurance_policies", "churn"]


def of_run(train: Path, test: Path, out: Path, **how: Any) -> tuple[np.ndarray, ...]:
    """For each test row: whether it is positive, whether it is flagged, and its probability."""
    data = chainforest.load_dataset(train, test=test, target="target")
    run = chainforest.run(data, out, methods="ensemble", **how)
    positive, folder = run.leaderboard["positive"].iloc[0], RunFolder(run.path)
    rows = folder.tables("predictions")["predictions"].to_pandas().query("method == 'ensemble'")
    probabilities = folder.rankings(data.name, "ensemble", "test", 0)[0]
    marks = (rows[side].str[0].to_numpy() == positive for side in ("actual", "predicted"))
    return *marks, probabilities[:, data.labels.index(positive)]


def of_fit(train: Path, test: Path, out: Path, **how: Any) -> tuple[np.ndarray, ...]:
    chainforest.fit(train, target="target", out=(path := out.with_suffix(".model")), **how)
    model, actual = chainforest.load_model(path), pd.read_parquet(test)["target"]
    sides = (actual, model.predict(test)["target"])
    marks = (side.astype(str).to_numpy() == model.positive for side in sides)
    return *marks, model.predict_proba(test).to_numpy()[:, model.labels.index(model.positive)]


def measured(name: str, maker: Callable[..., Any], options: argparse.Namespace) -> dict[str, float]:
    train, test = (options.folder / f"{name}-{side}.parquet" for side in ("train", "test"))
    how = {"costs": {"miss": options.miss}, "workers": options.workers}
    is_positive, flagged, probabilities = maker(train, test, options.out / name, **how)

    def cost(flags: Any) -> float:
        return float(np.mean((is_positive != flags) * np.where(is_positive, options.miss, 1)))

    best = min(cost(probabilities >= cut) for cut in [*np.unique(probabilities), np.inf])
    return {
        "ours": cost(flagged),
        "hindsight": best,
        "excess %": 100 * (cost(flagged) / best - 1),
        "uncalibrated": cost(probabilities >= 1 / (1 + options.miss)),
        "at 0.5": cost(probabilities >= 0.5),
        "everyone": cost(True),
        "nobody": cost(False),
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--tables", nargs="+", default=TABLES)
    arguments.add_argument("--miss", type=float, default=10)
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--out", type=Path, default=Path("runs/mistake-costs"))
    options = arguments.parse_args()
    for command, maker in (("run", of_run), ("fit", of_fit)):
        table = pd.DataFrame({name: measured(name, maker, options) for name in options.tables}).T
        mean = f"Mean excess: {table['excess %'].mean():.1f}%"
        print(f"\n{command}\n{table.round(4).to_string()}\n\n{mean}", flush=True)


if __name__ == "__main__":
    main()
