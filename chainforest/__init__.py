"""Which classifier is best on your data, by how much, and the model itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chainforest.errors import InputError

if TYPE_CHECKING:
    from chainforest.api import run
    from chainforest.classifier import Classifier
    from chainforest.data import load_dataset
    from chainforest.fitting.api import fit
    from chainforest.models.archive import load_model
    from chainforest.models.exporting import export

__all__ = ["Classifier", "InputError", "export", "fit", "load_dataset", "load_model", "run"]

_HOMES = {
    "Classifier": "chainforest.classifier",
    "export": "chainforest.models.exporting",
    "fit": "chainforest.fitting.api",
    "load_dataset": "chainforest.data",
    "load_model": "chainforest.models.archive",
    "run": "chainforest.api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` answers at once.
    if name not in _HOMES:
        raise AttributeError(f"module 'chainforest' has no attribute '{name}'")
    from chainforest.shadowing import MODEL_PACKAGES, PACKAGES, refuse_shadowed_packages

    if name != "load_dataset":
        refuse_shadowed_packages(MODEL_PACKAGES if name == "load_model" else PACKAGES)
    return getattr(import_module(_HOMES[name]), name)
