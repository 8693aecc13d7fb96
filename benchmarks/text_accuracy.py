"""Untuned scores on raw text with tags, and on GoEmotions the cost beside a plain script's.

FOLDER holds nlupp/banking.csv and goemotions/{train,test}.tsv.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import Usage, watched

EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
SHOWN = ["method", "status", "subset_accuracy", "micro_f1", "macro_f1", "fit_seconds", "error"]
LAST_TRAINING_FOLD = 13


def run(title: str, out: Path, *arguments: object) -> Usage:
    command = [sys.executable, "-m", "chainforest", "run", *arguments, "--out", out]
    usage = watched(*command, stdout=subprocess.DEVNULL)
    results = pd.read_parquet(out / "results.parquet")[SHOWN]
    print(f"\n{title}: {usage}\n{results.round(3).to_string(index=False)}", flush=True)
    return usage


def banking_files(folder: Path, work: Path) -> tuple[Path, Path]:
    rows = pd.read_csv(folder / "nlupp/banking.csv", keep_default_na=False)
    for name, part in rows.groupby(rows["fold"] > LAST_TRAINING_FOLD):
        part.to_csv(work / ("test.csv" if name else "train.csv"), index=False)
    return work / "train.csv", work / "test.csv"


def banking(folder: Path, work: Path, methods: list[str], embeddings: bool) -> None:
    train, test = banking_files(folder, work)
    data = [train, "--test", test, "--labels", "intents"]
    data += ["--drop", "fold", *(["--embeddings", EMBEDDINGS] if embeddings else [])]
    title = f"Banking{' with embeddings' * embeddings}, micro F1"
    run(title, work / title, *data, "--metric", "micro_f1", *methods)


def goemotions(folder: Path) -> list[object]:
    files = [folder / "goemotions/train.tsv", "--test", folder / "goemotions/test.tsv"]
    return [*files, "--header-row", 0, "--labels", "column 2", "--drop", "column 3"]


def goemotions_linear(folder: Path, work: Path) -> None:
    plain = watched(sys.executable, Path(__file__).with_name("plain_text_script.py"), folder)
    print(f"The plain script: {plain}")
    # The first run pays for all the fits, and the second reuses them.
    for metric in ("micro_f1", "macro_f1"):
        arguments = [*goemotions(folder), "--methods", "linear", "--metric", metric]
        ours = run(f"GoEmotions, {metric}", work / "linear", *arguments)
        ratios = ours.seconds / plain.seconds, ours.cpu_seconds / plain.cpu_seconds
        print("{:.2f} times the script's time, {:.2f} times its CPU time".format(*ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", default="banking,embeddings,linear")
    parser.add_argument("--methods", default="linear,lightgbm", help="on banking; '' for defaults")
    options = parser.parse_args()
    methods = ["--methods", options.methods] if options.methods else []
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts.split(","):
            if part == "linear":
                goemotions_linear(options.folder, Path(scratch))
            else:
                banking(options.folder, Path(scratch), methods, part == "embeddings")


if __name__ == "__main__":
    main()
