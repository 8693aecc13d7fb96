"""A booster as LightGBM's own text, which its later versions read too."""

import re
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, softmax

ONE_QUIET_THREAD = {"num_threads": 1, "verbosity": -1}
# Many rows are quicker through a few trees at a time, whose branches the processor then foresees.
MANY_ROWS, FEW_TREES = 1000, 16

_END = "end of trees\n"
_HEADER = re.compile(
    r"tree\nversion=v\d+\nnum_class=(?P<classes>[1-9]\d{0,5})\nnum_tree_per_iteration=(?P=classes)\n"
    r"label_index=0\nmax_feature_idx=(?P<last_column>\d{1,9})\n"
    r"objective=(?:(?P<binary>binary sigmoid:1)|multiclass num_class:(?P=classes))\n"
    r"feature_names=(?P<names>[\w ]+)\nfeature_infos=(?P<infos>[-+.:\[\]\w ]+)\n\n",
    re.ASCII,
)
_TREE = re.compile(r"Tree=\d+\n((?:[a-z_]+=[-+.\w ]*\n)+)\n\n", re.ASCII)
_WHOLE_NUMBERS = re.compile(r"(?:-?\d{1,10}(?: -?\d{1,10})*)?", re.ASCII)
_BY_SPLIT = ("split_feature", "decision_type", "left_child", "right_child", "threshold")
_STATISTICS = ("split_gain", "internal_value", "internal_weight", "internal_count")
_BY_LEAF = ("leaf_value", "leaf_weight", "leaf_count")
_OTHER = ("num_leaves", "num_cat", "cat_boundaries", "cat_threshold", "is_linear", "shrinkage")
_FIELDS = {*_BY_SPLIT, *_STATISTICS, *_BY_LEAF, *_OTHER}

# Kept apart from the objects, so that saving one saves its text alone.
_PARSED: WeakKeyDictionary["LightGBMText", Any] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class LightGBMText:
    """`lightgbm.Booster(model_str=text)` reads it."""

    text: str

    @classmethod
    def of(cls, booster: Any, n_rounds: int) -> Self:
        """Without the notes on training, and the index with which LightGBM reads in threads."""
        trees = booster.model_to_string(n_rounds).partition(_END)[0] + _END
        text = cls(re.sub("tree_sizes=.*\n", "", trees, count=1))
        text._parsed()  # so that text which cannot be read back fails the fit, not a later export
        return text

    def _parsed(self) -> Any:
        import lightgbm

        if self not in _PARSED:
            _PARSED[self] = lightgbm.Booster(model_str=self.text)
        return _PARSED[self]

    def predict_proba(self, X: Any) -> np.ndarray:
        booster = self._parsed()
        n_rounds = step = booster.current_iteration()
        if X.shape[0] >= MANY_ROWS:  # each pass reads every column again
            step = 1 + max(FEW_TREES, X.shape[1]) // booster.num_model_per_iteration()
        scores = np.asarray(
            sum(
                booster.predict(X, first, step, raw_score=True, **ONE_QUIET_THREAD)
                for first in range(0, n_rounds, step)
            )
        )
        if scores.ndim == 2:
            return softmax(scores, axis=1)
        return np.column_stack([1 - (second := expit(scores)), second])

    def check(self) -> None:
        """Raise a ValueError unless the text is whole, and every walk stays inside its tree.

        LightGBM trusts the counts and indices that it reads, and a wrong one ends the process.
        """
        header = _HEADER.match(self.text)
        if not (header and self.text.endswith(_END)):
            raise ValueError("a booster's text lacks its start or its end")
        n_columns, n_classes = int(header["last_column"]) + 1, int(header["classes"])
        lists = (header["names"].split(), header["infos"].split())
        if {*map(len, lists)} != {n_columns} or (n_classes == 1) != bool(header["binary"]):
            raise ValueError("a booster's text contradicts itself")
        place, n_trees = header.end(), 0
        while tree := _TREE.match(self.text, place):
            try:
                _check_tree([line.split("=") for line in tree[1].splitlines()], n_columns)
            except (KeyError, ValueError):
                raise ValueError(f"tree {n_trees} of a booster's text is damaged") from None
            place, n_trees = tree.end(), n_trees + 1
        if self.text[place:] != _END or not n_trees or n_trees % n_classes:
            raise ValueError(f"a booster's text breaks off at tree {n_trees}")


def _check_tree(lines: list[list[str]], n_columns: int) -> None:
    fields = dict(lines)

    def whole(name: str) -> list[int]:
        _require(_WHOLE_NUMBERS.fullmatch(fields[name]))
        return list(map(int, fields[name].split()))

    _require(len(fields) == len(lines) and set(fields) <= _FIELDS and whole("is_linear") == [0])
    (n_leaves,), (n_sets,) = whole("num_leaves"), whole("num_cat")
    numbers = {name: list(map(float, text.split())) for name, text in fields.items()}
    _require(len(numbers["leaf_value"]) == n_leaves > 0 and np.isfinite(sum(numbers["leaf_value"])))
    _require(all(len(numbers[name]) == n_leaves - 1 for name in (*_BY_SPLIT, *_STATISTICS)))
    _require(n_leaves == 1 or all(len(numbers[name]) == n_leaves for name in _BY_LEAF))
    _require(all(0 <= column < n_columns for column in whole("split_feature")))
    for side in ("left_child", "right_child"):  # leaf k is written as -1 - k
        children = enumerate(whole(side))
        _require(all(-n_leaves <= to < 0 or node < to < n_leaves - 1 for node, to in children))
    for kind, threshold in zip(whole("decision_type"), numbers["threshold"], strict=True):
        # An odd kind splits on a category, and its threshold is the number of a set of those.
        _require(0 <= kind < 16 and (kind % 2 == 0 or 0 <= threshold < n_sets))
    if n_sets:
        starts = whole("cat_boundaries")
        _require(len(starts) == n_sets + 1 > 1 and starts == sorted(starts) and starts[0] == 0)
        _require(starts[-1] == len(whole("cat_threshold")))


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError
