"""What --min-accuracy answers on Scene and NLU++ banking, and what the product of marginals would.

The data folder also holds nlupp/banking.csv. Fits are kept in WORK, so a second call makes none.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness import parser
from text_accuracy import banking_files

import chainforest
from chainforest.api import LIVE

METHODS = ("ensemble", "rbcc")


def answers(out: Path, **asked: Any) -> dict[str, str]:
    run = chainforest.run(out=out, methods=METHODS, quiet=True, **asked)
    [said] = LIVE[run].report.statements.values()
    cells = {}
    for method, given in said.abstained.items():
        _, share, accuracy, low, high = given.found
        cells[method] = f"{share:6.1%} at {accuracy:.3f} ({low:.3f} to {high:.3f})"
        if given.unreached:
            cells[method] = f"out of reach; the best is {given.best:.3f}"
    return cells


def answers_by_product(out: Path, **asked: Any) -> dict[str, str]:
    """The same fits and decisions, scored again in this process without the sets' probabilities."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("chainforest.core.abstaining.confidence._of_sets", lambda _, __, product: product),
    ):
        copy = shutil.copytree(out, Path(folder, "run"), ignore=shutil.ignore_patterns("tasks"))
        return answers(copy, **asked)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path)
    arguments.add_argument("--min-accuracy", default="0.9")
    given = arguments.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    train, test = banking_files(Path(given.data_dir), given.work)
    sources: dict[str, dict[str, Any]] = {
        "scene": {"source": "scene", "data_dir": given.data_dir},
        "banking": {"source": train, "test": test, "labels": "intents", "drop": "fold"},
    }
    print(f"{'':22}{'answered, by the set':40}by the product of marginals")
    for name, source in sources.items():
        asked = {"out": given.work / name, "min_accuracy": given.min_accuracy, **source}
        by_set, by_product = answers(**asked), answers_by_product(**asked)
        for method, cell in by_set.items():
            print(f"{name:9}{method:13}{cell:40}{by_product[method]}", flush=True)


if __name__ == "__main__":
    main()
