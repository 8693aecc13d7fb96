"""RBCC's subset accuracy on Mulan's splits, or its variants' within the training files."""

import numpy as np
from harness import fixed_split, parser
from rbcc_speed import AUTHORS_DAG
from sklearn.model_selection import KFold, cross_val_score

from rbcc import PowersetTreesClassifier, RBCCClassifier

VARIANTS = {
    "one network": {},
    "no dropout": {"dropout": 0.0},
    "dropout 0.3": {"dropout": 0.3},
    "unscaled": {"scale": False},
    "no prior biases": {"prior_bias": False},
    "greedy": {"decoder": "greedy"},
    "probability residuals": {"residual": "probability"},
}


def on_test_files(names: list[str], seeds: int, data_dir: str | None) -> None:
    for name in names:
        X, Y, X_test, Y_test = fixed_split(name, data_dir)
        models = {"RBCC": RBCCClassifier(), "powerset-et": PowersetTreesClassifier()}
        if name == "scene":
            models["RBCC, paper settings, authors' DAG"] = RBCCClassifier.paper(AUTHORS_DAG)
        for title, model in models.items():
            scores = [
                model.set_params(random_state=seed).fit(X, Y).score(X_test, Y_test)
                for seed in range(seeds)
            ]
            print(f"{name}, {title}: {np.mean(scores):.4f} ± {np.std(scores):.4f}", flush=True)


def on_training_files(names: list[str], data_dir: str | None) -> None:
    folds = KFold(3, shuffle=True, random_state=0)
    print("variant", *names, sep=" | ")
    for title, changes in VARIANTS.items():
        model = RBCCClassifier(n_networks=1, **changes)
        scores = [cross_val_score(model, *fixed_split(n, data_dir)[:2], cv=folds) for n in names]
        print(title, *(f"{own.mean():.3f}" for own in scores), sep=" | ", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--datasets", default="scene,emotions,yeast,medical,enron")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--variants", action="store_true", help="never touches a test file")
    options = arguments.parse_args()
    names = options.datasets.split(",")
    if options.variants:
        on_training_files(names, options.data_dir)
    else:
        on_test_files(names, options.seeds, options.data_dir)


if __name__ == "__main__":
    main()
