"""A new virtual environment from a table ensemble's bundle alone: its size, and its answers."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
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


def check(model: Path, work: Path, flags: Sequence[str]) -> bool:
    bundle, python, rows = work / "bundle", work / "venv/bin/python", new_rows()
    output(sys.executable, "-m", "chainforest", "bundle", model, "--out", bundle)
    unset = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    alone = {"cwd": bundle, "env": {k: v for k, v in os.environ.items() if k not in unset}}
    output(sys.executable, "-m", "venv", work / "venv")
    output(python, "-m", "pip", "install", "--quiet", *flags, "-r", "requirements.txt", **alone)
    heavy = output(python, "-c", HEAVY, **alone)
    print(f"Of Ray and torch it has: {heavy or 'neither'}")

    (file := work / "rows.json").write_text(json.dumps(rows))
    pd.DataFrame(rows[:5]).to_excel(few := work / "rows.xlsx", index=False)
    [copy], asked = bundle.glob("*.model"), ("--keep", "x15", "--reasons", "3")
    expected = predicted(sys.executable, model, file)
    same = {
        "predict": are_same(predicted(python, copy, file, **alone), expected),
        "predict with reasons": are_same(
            predicted(python, copy, few, *asked, **alone),
            predicted(sys.executable, model, few, *asked),
        ),
    }
    with (
        server([python, "-m", "chainforest", "serve", copy], **alone) as (_, port),
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        same["serve"] = are_same(ask(connection, rows)[1], expected)
    for command, is_same in same.items():
        print(f"{command}: {'the same' if is_same else 'OTHER'} answers")
    size = megabytes(work / "venv")  # last, so that the bytecode of what was used counts
    print(f"Environment: {size:.0f} MB. Bundle: {megabytes(bundle):.0f} MB.")
    return size < MOST_MEGABYTES and not heavy and all(same.values())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--compile", action="store_true", help="unlike the bundle's README")
    flags = [] if (given := arguments.parse_args()).compile else ["--no-compile"]
    with tempfile.TemporaryDirectory() as work:
        sys.exit(not check(ensemble(given.model, Path(work)).resolve(), Path(work), flags))


if __name__ == "__main__":
    main()
