"""Estimators of a user's own. Tests copy this file into a working folder."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier


class Trapped(ClassifierMixin, BaseEstimator):
    """A tree whose fit, if it finds a trap set for it, waits there so that a test can strike.

    A trap is a file `ROWS-anything`, for a fit on that many rows. The fit renames it to its own
    process id and waits for as long as that file exists.
    """

    def __init__(self, traps="", max_depth=2, random_state=None):
        self.traps, self.max_depth, self.random_state = traps, max_depth, random_state

    def fit(self, X, y):
        for trap in Path(self.traps).glob(f"{len(y)}-*"):
            with suppress(FileNotFoundError):
                sprung = trap.rename(trap.with_name(f"pid-{os.getpid()}"))
                while sprung.exists():
                    time.sleep(0.1)
                break
        tree = DecisionTreeClassifier(max_depth=self.max_depth, random_state=self.random_state)
        self.tree_ = tree.fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


class Faulty(ClassifierMixin, BaseEstimator):
    """Misbehaves in the way named, unless the file `cure` exists."""

    def __init__(self, fault="", cure=""):
        self.fault, self.cure = fault, cure

    def fit(self, X, y):
        fault = "" if os.path.exists(self.cure) else self.fault
        if fault == "raises":
            raise ZeroDivisionError("a bug of the user's")
        if fault == "crashes":
            os._exit(1)
        if fault == "sleeps":
            time.sleep(600)
        if fault == "spins":
            sum(range(10**12))  # native code, which no signal handler interrupts
        hoard = []
        while fault == "hoards" and len(hoard) < 100:
            hoard.append(np.ones(10**7))
            time.sleep(0.02)
        self.shape_ = () if fault == "babbles" else y.shape[1:]
        self.value_ = 99 if fault == "babbles" else 0
        return self

    def predict(self, X):
        return np.full((len(X), *self.shape_), self.value_)


class OnCard(ClassifierMixin, BaseEstimator):
    """A fit that finds a trap has a device error, and as with CUDA its process never recovers."""

    def __init__(self, traps="", setting=0):
        self.traps, self.setting = traps, setting

    def fit(self, X, y):
        for trap in Path(self.traps).glob(f"{len(y)}-*"):
            trap.unlink()
            os.environ["CARD_IS_LOST"] = "1"
            break
        if "CARD_IS_LOST" in os.environ:
            raise RuntimeError("CUDA error: device-side assert triggered")
        return self

    def predict(self, X):
        return np.zeros(len(X), int)
