"""`ensemble` beside AutoGluon on the twelve tables, and what each of its combiners adds.

Both sides are timed as whole commands, with every process that they start. AutoGluon's results
are kept in the output folder, so that it runs once.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from harness import ensemble_against_members, parser, show_with_mean, watched
from tables import experiment, twelve_tables

import chainforest
from chainforest.core.metrics import all_scores
from chainforest.core.outputs import Outputs, Truth
from chainforest.data import Encoder, make_splits
from chainforest.ensemble.classes import COMBINERS
from chainforest.sources import load_sources, resolve_experiment

SCORES = ["log_loss", "accuracy"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def autogluon(python: str, study: Path, data_dir: Path, out: Path) -> pd.DataFrame:
    rows = {}
    for source in load_sources(resolve_experiment(study, {}), study, data_dir):
        data, folder = source.data, out / "autogluon" / source.data.name
        (split,) = make_splits(data, holdout=0.5, seed=0, split_copies=True)
        if not (usage := folder / "usage.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            frame = Encoder(data.features, "frame").fit(data.X[split.train]).transform(data.X)
            frame.iloc[split.test].to_parquet(folder / "test.parquet")
            labelled = frame.assign(**{"class": data.y}).iloc[split.train]
            labelled.to_parquet(folder / "train.parquet")
            with (folder / "log.txt").open("w") as log:
                peer = Path(__file__).with_name("autogluon_peer.py")
                env = os.environ | {"OMP_NUM_THREADS": "1"}
                used = watched(python, peer, folder, stdout=log, stderr=log, env=env)
            usage.write_text(json.dumps(asdict(used)))
            shutil.rmtree(folder / "models")
        found = pd.read_parquet(folder / "probabilities.parquet").to_numpy()
        truth = Truth(data.y[split.test], len(data.labels), 1 if len(data.labels) == 2 else None)
        scores = all_scores(truth, Outputs(found.argmax(axis=1), found))
        rows[data.name] = scores | json.loads(usage.read_text())
    return pd.DataFrame(rows).T[[*SCORES, "cpu_seconds"]].astype(float)


def cpu_seconds(study: Path, data_dir: Path, out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    command = ["-m", "chainforest", "run", study, "--data-dir", data_dir, "--out", out]
    return watched(sys.executable, *command, **QUIET).cpu_seconds


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--autogluon", help="the Python of AutoGluon's environment")
    arguments.add_argument("--parts", default="together,combiners", help="also: apart")
    arguments.add_argument("--out", type=Path, default=Path("runs/ensemble-tables"))
    options = arguments.parse_args()
    if not options.data_dir:
        arguments.error("give --data-dir, since bank and shoppers are not in the catalogue")
    out, data_dir, parts = options.out, Path(options.data_dir).resolve(), options.parts.split(",")
    out.mkdir(parents=True, exist_ok=True)
    tables, top = twelve_tables(data_dir), 'methods = ["ensemble"]'
    study, run = experiment(out / "tables.toml", top, tables.values()), out / "run"
    if options.autogluon:
        show_with_mean("AutoGluon", autogluon(options.autogluon, study, data_dir, out))
    if "together" in parts:
        seconds = cpu_seconds(study, data_dir, run)
        results = pd.read_parquet(run / "results.parquet").query("method == 'ensemble'")
        show_with_mean("ensemble", results.set_index("dataset")[[*SCORES, "fit_seconds"]])
        print(f"As one experiment: {seconds / len(tables):.1f} CPU s for each table")
    if "apart" in parts:
        alone = (experiment(out / "table.toml", top, [table]) for table in tables.values())
        times = [cpu_seconds(study_of_one, data_dir, out / "alone") for study_of_one in alone]
        show_with_mean(
            "Each table as a run of its own", pd.DataFrame({"cpu_seconds": times}, list(tables))
        )
    if "combiners" in parts:
        for metric in SCORES:
            chainforest.run(study, run, metric=metric, data_dir=data_dir, quiet=True)
            print(ensemble_against_members(run, metric))
        variants = {name: {"combiners": [name]} for name in COMBINERS}
        variants |= {"no log": {"combiners": ["pool", "greedy"]}, "unpruned": {"prune": False}}
        methods = [{"method": "ensemble", "name": n, "params": p} for n, p in variants.items()]
        done = chainforest.run(study, run, methods=["ensemble", *methods], data_dir=data_dir)
        for column in SCORES:
            show_with_mean(
                column, done.results.pivot(index="dataset", columns="method", values=column)
            )


if __name__ == "__main__":
    main()
