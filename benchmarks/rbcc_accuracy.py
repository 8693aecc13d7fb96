"""RBCC's subset accuracy on fixed splits, or its variants' within the training files."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import fixed_split, parser
from rbcc_speed import AUTHORS_DAG
from sklearn.model_selection import KFold, cross_val_score

import rbcc
from chainforest.data import encode, load_dataset

MULAN = "scene,emotions,yeast,medical,enron"
LAST_TRAINING_FOLD = 13
VARIANTS = {
    "one network": {},
    "no dropout": {"dropout": 0.0},
    "dropout 0.3": {"dropout": 0.3},
    "no sparsity": {"sparsity": 0.0},
    "unscaled": {"scale": False},
    "no prior biases": {"prior_bias": False},
    "greedy": {"decoder": "greedy"},
    "probability residuals": {"residual": "probability"},
}
MODELS = {
    "rbcc": rbcc.RBCCClassifier(),
    "powerset-et": rbcc.PowersetTreesClassifier(),
    "paper": rbcc.RBCCClassifier.paper(AUTHORS_DAG),  # the DAG is Scene's
}


def few_bits(density: float) -> tuple[Any, ...]:
    """A thousand binary features. Half of the eight labels copy one, and half are the OR of two."""
    X = (np.random.default_rng(1).random((3000, 1000)) < density).astype(np.float32)
    Y = np.column_stack([X[:, 2 * k : 2 * k + 1 + k % 2].max(axis=1) for k in range(8)]).astype(int)
    return X[:2000], Y[:2000], X[2000:], Y[2000:]


def banking(data_dir: str) -> tuple[Any, ...]:
    """NLU++ banking, in the form that a run gives RBCC."""
    file = Path(data_dir, "nlupp/banking.csv")
    data = load_dataset(file, labels="intents", drop="fold")
    train = (pd.read_csv(file)["fold"] <= LAST_TRAINING_FOLD).to_numpy()
    X, X_test = encode(data.features, data.X[train], data.y[train], data.X[~train], ["words"])[
        "words"
    ]
    return X, data.y[train], X_test, data.y[~train]


def split(name: str, data_dir: str) -> tuple[Any, ...]:
    if name.startswith("bits-"):
        return few_bits(float(name.removeprefix("bits-")))
    return banking(data_dir) if name == "banking" else fixed_split(name, data_dir)


def on_test_rows(names: list[str], titles: list[str], seeds: int, data_dir: str) -> None:
    for name in names:
        X, Y, X_test, Y_test = split(name, data_dir)
        for title in titles:
            scores, chosen, start = [], [], time.process_time()
            for seed in range(seeds):
                model = MODELS[title].set_params(random_state=seed).fit(X, Y)
                scores.append(model.score(X_test, Y_test))
                if hasattr(model, "epochs_"):
                    chosen.append(f"{model.dropout_}/{model.sparsity_}/{model.epochs_}")
            seconds = (time.process_time() - start) / seeds
            found = f"{np.mean(scores):.4f} ± {np.std(scores):.4f} in {seconds:.0f} CPU s"
            print(f"{name}, {title}: {found}", *chosen, flush=True)


def on_training_rows(names: list[str], data_dir: str) -> None:
    folds = KFold(3, shuffle=True, random_state=0)
    print("variant", *names, sep=" | ")
    for title, changes in VARIANTS.items():
        model = rbcc.RBCCClassifier(n_networks=1, **changes)
        scores = [cross_val_score(model, *split(n, data_dir)[:2], cv=folds) for n in names]
        print(title, *(f"{by_seed.mean():.3f}" for by_seed in scores), sep=" | ", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--datasets", default=MULAN, help="also banking, and bits-DENSITY")
    arguments.add_argument("--models", default="rbcc,powerset-et", help="also paper, for Scene")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--variants", action="store_true", help="never touches a test row")
    options = arguments.parse_args()
    names = options.datasets.split(",")
    if options.variants:
        on_training_rows(names, options.data_dir)
    else:
        on_test_rows(names, options.models.split(","), options.seeds, options.data_dir)


if __name__ == "__main__":
    main()
