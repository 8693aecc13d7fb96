"""A new virtual environment from a table ensemble's bundle alone: its size, and its answers."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pandas as pd
from table_model import are_same, ask, ensemble, new_rows, parser, server

MOST_MEGABYTES = 700
HEAVY = "from importlib.util import find_spec as f; print(*filter(f, ['ray', 'torch']), end='')"


def output(*command: Any, **options: Any) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def megabytes(folder: Path) -> float:
    """On disk."""
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


def predicted(python: Any, model: Any, file: Path, *flags: str, **options: Any) -> list[Any]:
    out = file.with_name("predictions.parquet")
    command = [python, "-m", "chainforest", "predict", model, file, "--with-probabilities"]
    output(*command, *flags, "--out", out, **options)
    return pd.read_parquet(out).to_dict("records")


def check(model: Path, work: Path) -> bool:
    bundle, python, rows = work / "bundle", work / "venv/bin/python", new_rows()
    output(sys.executable, "-m", "chainforest", "bundle", model, "--out", bundle)
    alone = {"cwd": bundle, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    output(sys.executable, "-m", "venv", work / "venv")
    output(python, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt", **alone)
    size, heavy = megabytes(work / "venv"), output(python, "-c", HEAVY, **alone)
    print(f"Environment: {size:.0f} MB. Bundle: {megabytes(bundle):.0f} MB.")
    print(f"Of Ray and torch it has: {heavy or 'neither'}")

    (file := work / "rows.json").write_text(json.dumps(rows))
    pd.DataFrame(rows[:5]).to_excel(few := work / "rows.xlsx", index=False)
    [copy], flags = bundle.glob("*.model"), ("--keep", "x15", "--reasons", "3")
    expected = predicted(sys.executable, model, file)
    same = {
        "predict": are_same(predicted(python, copy, file, **alone), expected),
        "predict with reasons": are_same(
            predicted(python, copy, few, *flags, **alone),
            predicted(sys.executable, model, few, *flags),
        ),
    }
    with (
        server([python, "-m", "chainforest", "serve", copy], **alone) as (_, port),
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        same["serve"] = are_same(ask(connection, rows)[1], expected)
    for command, is_same in same.items():
        print(f"{command}: {'the same' if is_same else 'OTHER'} answers")
    return size < MOST_MEGABYTES and not heavy and all(same.values())


def main() -> None:
    given = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as work:
        sys.exit(not check(ensemble(given.model, Path(work)).resolve(), Path(work)))


if __name__ == "__main__":
    main()
