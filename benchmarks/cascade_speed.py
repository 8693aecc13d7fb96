"""The CPPM logarithm against pyRiemann's logm, and where a whole cascade's time goes."""

import cProfile
import pstats
from functools import partial

import numpy as np
from harness import parser, race, timed
from pyriemann.geometry.base import logm

from chainforest.data import load_dataset
from stacking import CascadeClassifier, cppm, log_cppm

EPSILON = 1e-6  # small, so that the quadrature needs many nodes
PARTS = {
    "growing trees": ("_classes.py", "fit"),
    "logarithms": ("geometry.py", "log_cppm"),
    "all features": ("features.py", "vectors"),
}


def logarithms(X: np.ndarray, y: np.ndarray) -> None:
    for n_trees in (50, 100):
        forest = CascadeClassifier.paper(n_estimators=n_trees).begin(X, y).grow()
        h = forest.votes[:: len(X) // 200].reshape(-1, n_trees).astype(np.float64)
        matrices = cppm(h) + EPSILON * np.eye(n_trees)
        theirs, ours = race(5, partial(logm, matrices), partial(log_cppm, h, EPSILON))
        expected = logm(matrices)
        errors = [
            np.linalg.norm(m, axis=(1, 2)) for m in (log_cppm(h, EPSILON) - expected, expected)
        ]
        print(
            f"T = {n_trees}: pyRiemann {theirs / len(h) * 1e6:.0f} µs, "
            f"ours {ours / len(h) * 1e6:.1f} µs, "
            f"{theirs / ours:.0f} times faster, largest error {(errors[0] / errors[1]).max():.0e}"
        )


def profile(title: str, model: CascadeClassifier, X: np.ndarray, y: np.ndarray) -> None:
    with cProfile.Profile() as profiler:
        total, _ = timed(lambda: model.fit(X[::2], y[::2]).predict(X[1::2]))
    calls = pstats.Stats(profiler).stats  # type: ignore[attr-defined]
    seconds = {
        part: sum(
            v[3] for (file, _, name), v in calls.items() if file.endswith(suffix) and name == wanted
        )
        for part, (suffix, wanted) in PARTS.items()
    }
    seconds["the rest"] = total - seconds["growing trees"] - seconds["all features"]
    seconds["picking entries"] = seconds.pop("all features") - seconds["logarithms"]
    print(f"{title}: {total:.2f} s;", ", ".join(f"{n} {s / total:.0%}" for n, s in seconds.items()))


def main() -> None:
    data = load_dataset("gesture-a1", data_dir=parser(__doc__).parse_args().data_dir)
    logarithms(data.X, data.y)
    profile("default cascade, 4 layers", CascadeClassifier(depth=4), data.X, data.y)
    profile("poster's cascade, 4 layers", CascadeClassifier.paper(depth=4), data.X, data.y)


if __name__ == "__main__":
    main()
