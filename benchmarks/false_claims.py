"""How often a verdict claims that something was learned from random labels.

python benchmarks/false_claims.py [TABLES_OF_EACH_KIND]

Each table has copies of its rows or a column that numbers them. One experiment runs them all.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import chainforest
from chainforest.api import LIVE

METHODS = ["forest", "linear", "majority"]
KINDS = ["tripled", "resampled", "oversampled", "categories", "numbered", "coded", "both"]


def table(kind: str, rng: np.random.Generator) -> pd.DataFrame:
    rows = int(rng.integers(60, 150))
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(3)).add_prefix("x")
    if kind == "categories":
        frame = pd.DataFrame(rng.choice(list("abcd"), (rows, 6))).add_prefix("x")
    frame["y"] = np.where(rng.random(rows) < (0.25 if kind == "oversampled" else 0.5), "yes", "no")
    if kind in ("tripled", "categories", "both"):
        frame = pd.concat([frame] * 3).sample(frac=1, random_state=rng)
    if kind == "resampled":
        frame = frame.sample(frac=2, replace=True, random_state=rng)
    if kind == "oversampled":
        rare = frame[frame["y"] == "yes"]
        frame = pd.concat([frame, rare.sample(frac=2, replace=True, random_state=rng)])
    if kind in ("numbered", "coded", "both"):
        frame = frame.sort_values("y", kind="stable")
        numbers = 1000 + np.arange(len(frame))
        frame.insert(0, "n", [f"T-{n}" for n in numbers] if kind == "coded" else numbers)
        frame = frame.sample(frac=1, random_state=rng)
    return frame


def claims(count: int, work: Path) -> pd.Series:
    """Whether each table's verdict names a method to export, by kind and seed."""
    tables = [(kind, seed) for kind in KINDS for seed in range(count)]
    lines = ['name = "false-claims"']
    for kind, seed in tables:
        rng = np.random.default_rng([KINDS.index(kind), seed])
        table(kind, rng).to_csv(work / f"{kind}-{seed}.csv", index=False)
        lines += ["[[datasets]]", f'source = "{kind}-{seed}.csv"', 'target = "y"']
    (experiment := work / "experiment.toml").write_text("\n".join(lines))
    run = chainforest.run(experiment, methods=METHODS, out=work / "run", quiet=True)
    said = LIVE[run].report.statements
    return pd.Series({(k, seed): said[f"{k}-{seed}"].to_export is not None for k, seed in tables})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        claimed = claims(int(sys.argv[1]) if sys.argv[1:] else 30, Path(folder))
    for name, found in [*claimed.groupby(level=0, sort=False), ("all", claimed)]:
        print(f"{name:12} {found.sum():3} of {len(found):3}  {found.mean():.1%}")
