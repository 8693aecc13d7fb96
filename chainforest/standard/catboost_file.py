"""A booster as CatBoost's own file, which its later versions read too."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

# Kept apart from the objects, so that saving one saves its file alone.
_LOADED: WeakKeyDictionary["CatBoostFile", Any] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class CatBoostFile:
    """`content` is the bytes of a .cbm file, and `coded` the columns that hold categories."""

    content: np.ndarray
    coded: np.ndarray

    @classmethod
    def of(cls, model: Any, coded: np.ndarray) -> Self:
        notes = model.get_metadata()
        for name in set(notes.keys()) - {"params", "class_params"}:  # prediction reads those two
            del notes[name]
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(str(path := Path(folder, "model.cbm")))
            return cls(np.fromfile(path, np.uint8), coded)

    def predict_proba(self, X: Any) -> np.ndarray:
        import catboost

        if self not in _LOADED:
            _LOADED[self] = catboost.CatBoost().load_model(blob=self.content.tobytes())
        return _LOADED[self].predict(pool(X, self.coded), "Probability", thread_count=1)


def pool(X: Any, coded: np.ndarray, y: np.ndarray | None = None, weights: Any = None) -> Any:
    """CatBoost takes categories as whole numbers and without gaps, so a gap is one more."""
    import catboost
    import pandas as pd

    if len(coded):
        X = pd.DataFrame(X)
        for place in coded:
            X[place] = X[place].fillna(-1).astype(np.int32)
    return catboost.Pool(X, y, weight=weights, cat_features=coded.tolist(), thread_count=1)
