"""What each kind of generated feature adds, and how their cost grows with the rows.

A kind is taken out after the screening. The error is that of `lightgbm-features` on a third of
each training file of a folder as in `tabarena.py`. No test file is read.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import show_with_mean
from sklearn.metrics import log_loss, roc_auc_score

from chainforest.data import Encoder, Feature, load_dataset
from chainforest.data.splitter import Splitter
from chainforest.generated.columns import Recipe
from chainforest.generated.screening import screened
from chainforest.standard import lightgbm_features


def combinations_where(keeps: Callable[[np.ndarray], np.ndarray]) -> Callable[[Recipe], Recipe]:
    """`keeps` is given each combination's number of columns."""
    return lambda r: replace(r, combinations=r.combinations[keeps(r.combinations.sum(axis=1))])


WITHOUT = {
    "combinations": combinations_where(lambda sizes: (sizes == 1) | (sizes > 4)),
    "near copies": combinations_where(lambda sizes: sizes <= 4),
    "arithmetic": lambda r: replace(r, arithmetic=r.arithmetic[:0]),
    "deviations": lambda r: replace(r, deviations=r.deviations[:0]),
    "repeating": lambda r: replace(
        r,
        combinations=r.combinations[
            (r.combinations.sum(axis=1) > 1) | ~r.combinations[:, r.kept].any(axis=1)
        ],
    ),
}


def increases(path: Path) -> dict[str, float]:
    """In % of the error with every kind."""
    data = load_dataset(path, target="target")
    train, held = (splitter := Splitter.of(data)).holdout(1 / 3, np.random.default_rng(0))
    X = Encoder(data.features, "frame").fit(data.X[train]).transform(data.X)
    recipes: dict[Any, Recipe] = {}

    def error(cut: Callable[[Recipe], Recipe]) -> float:
        def smaller(*arguments: Any) -> Recipe:
            *rows, hidden, _ = arguments
            if hidden not in recipes:
                recipes[hidden] = screened(*rows, hidden, np.random.default_rng(len(recipes)))
            return cut(recipes[hidden])

        with patch.object(lightgbm_features, "screened", smaller):
            model = lightgbm_features.LightGBMFeaturesClassifier(folds=2)
            model.fit(X.iloc[train], data.y[train], context=splitter.within(train).context)
        found = model.predict_proba(X.iloc[held])
        if found.shape[1] == 2:
            return 1 - roc_auc_score(data.y[held], found[:, 1])
        return log_loss(data.y[held], found, labels=model.classes_)

    whole = error(lambda recipe: recipe)
    return {
        name: 100 * (error(cut) / whole - 1)
        if any(size(cut(recipe)) < size(recipe) for recipe in recipes.values())
        else 0
        for name, cut in WITHOUT.items()
    }


def size(recipe: Recipe) -> int:
    return sum(map(len, vars(recipe).values()))


def cost(n_rows: int) -> tuple[float, float]:
    """CPU seconds and peak gigabytes, for five quantities and five columns of categories."""
    random, sizes = np.random.default_rng(0), (5, 20, 100, 1000, 10_000)
    codes = [random.integers(size, size=n_rows) for size in sizes]
    X = np.column_stack([*codes, random.normal(size=(n_rows, 5))]).astype(np.float32)
    y = random.random(n_rows) < 0.3 + 0.2 * (X[:, 5] > X[:, 6]) + 0.2 * ((codes[0] ^ codes[1]) % 2)
    features = [Feature("", tuple(map(str, range(size)))) for size in sizes] + [
        Feature("", None)
    ] * 5
    tracemalloc.start()
    start = time.process_time()
    Encoder(features, "generated").fit_transform(X, y)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e9


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, nargs="?", help="without it, only the cost")
    options = arguments.parse_args()
    cost(100)  # for the imports
    for rows in (10_000, 100_000, 1_000_000):
        print("{:,} rows: {:.1f} CPU s, {:.2f} GB".format(rows, *cost(rows)), flush=True)
    if options.folder:
        paths = sorted(options.folder.glob("*-train.parquet"))
        found = {path.name.removesuffix("-train.parquet"): increases(path) for path in paths}
        show_with_mean("% more error without each kind", pd.DataFrame(found).T.round(1))
