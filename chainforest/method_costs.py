"""How each method's time and memory grow with the data.

The constants were fitted to fits on one core of about 3 GHz; `benchmarks/run_times.py` checks them.
They are the same on every machine, so that the same command skips the same methods everywhere.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import log2, sqrt
from typing import Any

Settings = Mapping[str, Any]

KERNEL_ROWS = 16_000  # the most for which a stack's SVM has its kernel computed beforehand
CACHED_ROWS = 8000  # about the most whose kernel libsvm's cache holds
BLEND_CENTRES = 2500
SPARSE_BELOW_DENSITY = 0.1  # fuller rows reach the boosters as dense ones


@dataclass(frozen=True)
class Size:
    """Training rows as a method gets them. `filled` is how many of a row's cells are stored.

    `labels` counts the labels or classes, and `sets` the distinct label sets or classes.
    `categorical` counts the columns of more than two categories.
    """

    rows: int
    columns: int
    filled: float
    labels: int
    sets: int
    is_multi_label: bool
    categorical: int = 0


@dataclass(frozen=True)
class Cost:
    """Of one fit. An `obstacle` makes it a poor default whatever the numbers are."""

    seconds: float = 0.0
    gigabytes: float = 0.0
    obstacle: str | None = None

    def __add__(self, other: "Cost") -> "Cost":
        seconds, gigabytes = self.seconds + other.seconds, self.gigabytes + other.gigabytes
        return Cost(seconds, gigabytes, self.obstacle or other.obstacle)

    def repeated(self, times: float) -> "Cost":
        return replace(self, seconds=self.seconds * times)


CostModel = Callable[[Size, Settings], Cost]


def free(size: Size, settings: Settings) -> Cost:
    return Cost()


def linear(size: Size, settings: Settings) -> Cost:
    """Rows × stored cells × labels."""
    cells = size.rows * (size.filled + 10)
    return Cost(1e-7 * cells * size.labels, 2e-8 * cells + 8e-9 * size.columns * size.labels)


def logistic_chain(size: Size, settings: Settings) -> Cost:
    """As `linear`, with the labels as further columns."""
    return linear(replace(size, filled=size.filled + size.labels / 2), settings)


def boosting(size: Size, settings: Settings) -> Cost:
    """Labels × (rows × stored cells + columns), for some hundreds of rounds."""
    models = size.labels if size.is_multi_label or size.labels > 2 else 1
    each = 2e-6 * size.rows * (size.filled + 20) + 1e-7 * size.columns * min(size.rows, 10_000)
    if size.rows < 20_000 and models * (size.rows * size.filled + 200 * size.columns) <= 2e6:
        each *= 3  # a small problem grows five models, and two in an inner fold
    return Cost(models * each, 1e-8 * size.rows * (size.filled + 3 * models))


def boosting_on_features(size: Size, settings: Settings) -> Cost:
    """Two sets of up to 120 features, of a few columns each, and a booster on both in each fold.

    A categorical column always becomes its class shares, so many of those outweigh the 120.
    """
    models = size.labels if size.is_multi_label or size.labels > 2 else 1
    is_dense, shares = size.filled >= SPARSE_BELOW_DENSITY * size.columns, min(models, 12)
    made = max(min(120, size.rows / 25) * (1 + shares / 2), size.categorical * shares)
    cells = size.rows * (size.columns + made if is_dense else size.filled)
    folds = settings["folds"] or (2 if models * cells > 1.25e7 else 8 if size.rows < 2000 else 4)
    each = folds * (models * (0.05 + 3e-7 * cells) + 1e-7 * cells) + min(2, size.rows / 4000)
    return Cost((1 + is_dense) * each, 0.2 + 3e-8 * cells)


def svm(size: Size, settings: Settings) -> Cost:
    """Rows² × stored cells, and more once the kernel outgrows its cache. Each duel costs too."""
    per_pair_of_rows = 1e-8 + 1e-9 * size.filled * (10 if size.filled < size.columns else 1)
    per_pair_of_rows *= max(1, size.rows / CACHED_ROWS) ** 0.7
    seconds = size.rows**2 * per_pair_of_rows * sqrt(size.sets - 1) / 2 + 1e-5 * size.sets**2
    return Cost(seconds, 0.2 + 2e-8 * size.rows * (size.filled + size.sets))


def kernel_ridge(size: Size, settings: Settings) -> Cost:
    """Rows × centres × (stored cells + centres), with at most 2,500 centres."""
    centres = size.rows if size.rows <= 2500 else 1000
    each = (
        5e-8 + 1e-9 * size.filled * (2 if size.filled < size.columns else 1) + 2e-10 * size.labels
    )
    seconds = size.rows * centres * each + 1e-3 * size.labels * min(size.rows, 800) / 100
    return Cost(seconds, 0.2 + 2e-8 * size.rows * (size.filled + size.labels))


def mlp(size: Size, settings: Settings) -> Cost:
    """Some tens of passes over the rows, or `max_steps`. Each step updates every column."""
    steps = min(settings["max_steps"], 500 + size.rows / 8) * (settings["n_networks"] or 1)
    each = 6e-4 + 3e-6 * (size.filled + size.labels) + 1e-6 * size.columns
    return Cost(steps * each * settings["hidden_size"] / 128, 2e-8 * size.rows * size.filled)


def tabm(size: Size, settings: Settings) -> Cost:
    """Networks × steps × a batch's products, at the CPU's size. It mostly stops early."""
    members = settings["n_members"] or 8
    width = settings["hidden_size"] or (64 if size.rows < 10_000 else 128)
    networks = settings["n_networks"] or 1 + (size.rows < 40_000) + (size.rows < 1500)
    usual = (300 + min(size.rows, 500_000) / 15) * max(members / 8, 1)
    steps, batch = min(usual, settings["max_steps"] or usual), min(max(size.rows / 16, 32), 128)
    inputs = min(8 * size.filled, 300) + size.columns / members
    products = members * width * (inputs + (settings["n_layers"] - 1) * width + size.labels)
    seconds = networks * steps * (1e-3 + 1.3e-10 * batch * products)
    return Cost(seconds, 0.4 + 3e-8 * size.rows * (size.filled + size.labels))


def discriminant(size: Size, settings: Settings) -> Cost:
    """Rows × columns², with at most 100 columns, and a matrix for each class."""
    width = min(size.columns, 100)
    seconds = 2e-9 * (size.rows + 2000 * size.labels) * (width + 10) ** 2
    return Cost(seconds, 4e-8 * (size.rows * max(width, size.filled) + size.labels * width**2))


def combining(learned: int, predicted: int, labels: int, is_multi_label: bool) -> float:
    """The seconds in which an ensemble learns from some out-of-fold rows, and predicts others."""
    cells = min(learned * labels, max(100_000, 2000 * labels))
    if is_multi_label:
        return 0.3 + 4e-5 * cells + 4e-4 * min(learned, cells / labels) + 2e-6 * predicted * labels
    return 0.1 + 3e-5 * cells + 3e-6 * predicted * labels


def network(size: Size, settings: Settings) -> Cost:
    """A network for each label: epochs × rows × labels, and each step updates every column."""
    return _epochs(size, settings, 1e-3, 4e-7)


def recurrent(size: Size, settings: Settings) -> Cost:
    """As `network`, with a few recurrent steps for each label."""
    return _epochs(size, settings, 3e-3, 1e-6)


def forest(size: Size, settings: Settings) -> Cost:
    """Trees × rows × (log rows × √columns + classes). Every node keeps a count for each class."""
    trees = settings["n_estimators"] * (settings.get("folds") or 1)
    nodes = min(1.2 * size.rows, 2.0 ** min((settings.get("max_depth") or 60) + 1, 60))
    return Cost(trees * _tree_seconds(size), 1e-9 * trees * nodes * (20 + 4 * size.sets))


def cascade(size: Size, settings: Settings) -> Cost:
    """About three layers of forests, and as many again to choose the depth."""
    layer = forest(size, settings)
    return Cost(5 * layer.seconds, 3 * layer.gigabytes)


def stack(size: Size, settings: Settings) -> Cost:
    """A forest, and a meta-learner on its votes or on their matrices."""
    trees, rows = settings["n_estimators"], size.rows
    width = size.sets * (trees if settings["features"] == "trees" else trees * (trees + 1) / 2)
    votes = forest(size, settings) + Cost(2e-8 * rows * width, 4e-9 * rows * width)
    if settings["meta"] in ("mlp", "cnn"):
        return votes + Cost(settings["epochs"] * rows * (3e-5 + 2e-8 * width))
    if settings["meta"] == "knn":
        return votes + Cost(1e-11 * rows**2 * width)
    if rows <= KERNEL_ROWS:
        return votes + Cost(rows**2 * (2e-8 + 4e-11 * width), 8e-9 * rows**2)
    obstacle = f"past {KERNEL_ROWS:,} training rows, its SVM computes each kernel value singly"
    return votes + Cost(2e-9 * rows**2 * width, 1.6e-8 * rows * width, obstacle)


def powerset_trees(size: Size, settings: Settings) -> Cost:
    """As `forest`, with the label sets as classes. Many sets cost as much as their sketch."""
    trees = settings["n_estimators"] or (300 if size.rows < 20_000 else 40)
    if size.sets > max(128, 2**20 / size.rows):
        size = replace(size, sets=128)
    # A split on a sparse column peels few rows off, so the trees grow deep.
    depth = max(1, sqrt(size.rows / 6000)) if size.filled < size.columns else 1
    return Cost(
        trees * depth * _tree_seconds(size), 1e-9 * size.rows * (30 * size.sets + 100 * trees)
    )


def relevance_forest(size: Size, settings: Settings) -> Cost:
    """A forest for each label. Sparse rows give shallower trees."""
    trees = settings["n_estimators"] * size.labels
    each = _tree_seconds(replace(size, sets=2)) * (0.35 if size.filled < size.columns else 2)
    return Cost(trees * each, 1e-8 * trees * size.rows / sqrt(size.labels))


def blend(size: Size, settings: Settings) -> Cost:
    """Its members, fitted once on all rows and on up to four folds of a small table."""
    centres = min(size.rows, BLEND_CENTRES)
    kernel = Cost(size.rows * centres * (1e-9 * size.filled + 5e-11 * centres), 0.2)
    if size.is_multi_label:
        members = powerset_trees(size, settings) + recurrent(size, settings) + kernel.repeated(2)
    else:
        members = forest(size, {**settings, "folds": 1}) + linear(size, settings) + kernel
    return members.repeated(1 + 0.75 * min(4, max(1, 12_000 / size.rows)))


def _tree_seconds(size: Size) -> float:
    per_row = 2e-8 * log2(size.rows) * (sqrt(size.columns) + 2) + 6e-8 * size.sets
    return 1e-3 + size.rows * per_row


def _epochs(size: Size, settings: Settings, per_step: float, per_cell: float) -> Cost:
    steps = size.rows / min(max(size.rows / 20, 32), 256)
    epoch = steps * (per_step + 1e-6 * size.columns)
    epoch += size.rows * (per_cell * size.labels + 2e-8 * size.filled)
    memory = 0.5 + 4e-8 * size.rows * (size.filled + size.labels) + 4e-5 * size.columns
    return Cost(_network_epochs(size, settings) * epoch, memory)


def _network_epochs(size: Size, settings: Settings) -> float:
    """Of the final networks, and of those by which `rbcc.selection` chooses their settings."""
    is_open, has_rivals = settings["epochs"] == "auto", settings.get("dropout", "auto") == "auto"
    epochs = 80 if is_open else settings["epochs"]
    searched = 6 * min(20, epochs / 2) + 160 * is_open if has_rivals else 80 * is_open
    return epochs * settings["n_networks"] + searched * (1 if size.rows >= 1000 else 2)
