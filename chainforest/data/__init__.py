"""Reading data sets, encoding their features and splitting their rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chainforest.data import catalogue
from chainforest.data.columns.encoding.encoder import ENCODING_REVISION, FORMS, Encoder, encode
from chainforest.data.conventions import Conventions, ReadingWarning
from chainforest.data.dataset import Dataset, Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.splits import Split, make_splits

if TYPE_CHECKING:
    from chainforest.data.loading import load_dataset
    from chainforest.data.new_rows import read_features, read_rows

__all__ = [
    "ENCODING_REVISION",
    "FORMS",
    "Conventions",
    "Dataset",
    "Encoder",
    "Feature",
    "ReadOptions",
    "ReadingWarning",
    "Split",
    "TextFeature",
    "catalogue",
    "encode",
    "load_dataset",
    "make_splits",
    "read_features",
    "read_rows",
]


def __getattr__(name: str) -> Any:
    # Workers import this package only to unpickle, and should not pay for Arrow and pandas.
    modules = {"load_dataset": "loading", "read_features": "new_rows", "read_rows": "new_rows"}
    if module := modules.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
