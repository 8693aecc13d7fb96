"""The twelve tables, each split once in halves, as the data sets of an experiment file.

The ten UCI sets come from the catalogue. The data folder must also hold, as UCI publishes them,
bank/bank-additional.csv and shoppers/online_shoppers_intention.csv.
"""

import json
from collections.abc import Iterable
from pathlib import Path

UCI = ("balance", "bupa", "german", "heart", "magic")
UCI += ("mfeat-mor", "mfeat-zer", "pima", "segment", "sonar")
# The halves on which AutoGluon was measured.
SPLITS = "{ holdout = 0.5, split_copies = true }"


def quoted(path: Path) -> str:
    return json.dumps(str(path))


def twelve_tables(folder: Path) -> dict[str, str]:
    tables = {name: f'source = "{name}"' for name in UCI}
    tables["bank"] = f"""source = {quoted(folder / "bank/bank-additional.csv")}
        target = "y"
        drop = "duration\""""
    tables["shoppers"] = f"""source = {quoted(folder / "shoppers/online_shoppers_intention.csv")}
        target = "Revenue\""""
    return {n: f'name = "{n}"\n{table}\nsplits = {SPLITS}' for n, table in tables.items()}


def experiment(path: Path, top: str, tables: Iterable[str]) -> Path:
    path.write_text("\n[[datasets]]\n".join([top, *tables]))
    return path
