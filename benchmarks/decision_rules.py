"""What a metric's decision rule gains over a method's own decisions, on Mulan's splits."""

import argparse
import tempfile

import numpy as np
from harness import parser

import chainforest


def score(name: str, options: argparse.Namespace, decision_rules: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = chainforest.run(
            name,
            folder,
            methods=[options.method],
            metric=options.metric,
            decision_rules=decision_rules,
            data_dir=options.data_dir,
            quiet=True,
        )
    return run.results[options.metric].mean(skipna=False)


def show(title: str, unruled: float, ruled: float) -> None:
    print(f"{title} | {unruled:.3f} | {ruled:.3f} | {ruled - unruled:+.3f}", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--datasets", default="scene,emotions,yeast,medical,enron")
    arguments.add_argument("--method", default="relevance-rf")
    arguments.add_argument("--metric", default="macro_f1")
    options = arguments.parse_args()
    print("data | own decisions | rule | change")
    scores = []
    for name in options.datasets.split(","):
        scores.append([score(name, options, decision_rules) for decision_rules in (False, True)])
        show(name, *scores[-1])
    show("mean", *np.mean(scores, axis=0))


if __name__ == "__main__":
    main()
