"""`ensemble` on the five Mulan sets and on NLU++ banking, and what each of its combiners adds.

The data folder must hold nlupp/banking.csv. Fits are kept in the output folder.
"""

import json
from pathlib import Path

import pandas as pd
from harness import ensemble_against_members, parser, show_with_mean
from tables import experiment, quoted
from text_accuracy import EMBEDDINGS, banking_files

import chainforest
from chainforest.ensemble.labels import COMBINERS
from chainforest.methods import MULTI_LABEL, find_method

MULAN = ["scene", "emotions", "yeast", "medical", "enron"]


def tables(folder: Path, out: Path) -> dict[str, str]:
    train, test = map(quoted, banking_files(folder, out))
    banking = f'source = {train}\ntest = {test}\nlabels = "intents"\ndrop = "fold"'
    found = {name: f'source = "{name}"' for name in MULAN}
    found |= {"banking": banking, "embedded": f'{banking}\nread.embeddings = "{EMBEDDINGS}"'}
    return {name: f'name = "{name}"\n{table}' for name, table in found.items()}


def show(results: pd.DataFrame, metric: str) -> None:
    table = results.pivot(index="dataset", columns="method", values=metric)
    is_mulan = table.index.isin(MULAN)
    show_with_mean(metric, table[is_mulan])
    if not is_mulan.all():
        print(table[~is_mulan].round(4).to_string())


def try_members(names: list[str], study: Path, metric: str, common: dict[str, object]) -> None:
    usual = list(find_method("ensemble", MULTI_LABEL).members)
    lists = {"usual": usual} | {f"+{name}": [*usual, name] for name in names}
    methods = [{"method": "ensemble", "name": n, "members": m} for n, m in lists.items()]
    results = chainforest.run(study, methods=methods, metric=metric, **common).results
    show(results, metric)
    show(results, "fit_seconds")
    ensembles = results[results["method"].isin(lists)]
    inner = [json.loads(summary)["combiner_scores"]["mix"] for summary in ensembles["ensemble"]]
    show(ensembles.assign(out_of_fold=inner), "out_of_fold")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--datasets", default=",".join([*MULAN, "banking", "embedded"]))
    arguments.add_argument("--metrics", default="subset_accuracy,micro_f1,macro_f1")
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--out", type=Path, default=Path("runs/ensemble-labels"))
    arguments.add_argument("--candidates", help="methods to try as further members, and no more")
    options = arguments.parse_args()
    if not options.data_dir:
        arguments.error("give --data-dir, since banking is not in the catalogue")
    (out := options.out.resolve()).mkdir(parents=True, exist_ok=True)
    known = tables(Path(options.data_dir), out)
    study = experiment(out / "labels.toml", "", map(known.get, options.datasets.split(",")))
    common = {"out": out / "run", "data_dir": options.data_dir, "workers": options.workers}
    if options.candidates:
        for metric in options.metrics.split(","):
            try_members(options.candidates.split(","), study, metric, common)
        return
    for metric in options.metrics.split(","):
        show(chainforest.run(study, methods="ensemble", metric=metric, **common).results, metric)
        print(ensemble_against_members(out / "run", metric))
    alone = [{"method": "ensemble", "name": n, "params": {"combiners": [n]}} for n in COMBINERS]
    show(chainforest.run(study, methods=alone, **common).results, "subset_accuracy")


if __name__ == "__main__":
    main()
