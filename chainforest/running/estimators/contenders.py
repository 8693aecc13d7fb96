"""A method as an experiment configures it: its estimator, its settings and its search space."""

import inspect
import json
import sys
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import product
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import clone

from chainforest.core.responses import richest_response
from chainforest.core.target import class_number
from chainforest.data import Dataset
from chainforest.data.columns.encoding.encoder import ENCODING_REVISION, is_plain
from chainforest.data.columns.encoding.raw import RAW_FORMS
from chainforest.errors import InputError
from chainforest.estimator_objects import is_estimator
from chainforest.experiment import MethodEntry
from chainforest.methods import Method, find_method, method_of_class, rows_of_class
from chainforest.portable.parameters import check_parameters
from chainforest.running.estimators.content import Contents, source_digests
from chainforest.running.estimators.identity import to_json
from chainforest.running.estimators.input_forms import choose_form, list_columns
from chainforest.running.estimators.parameters import refuse_lost, takes, with_parameters
from chainforest.running.estimators.user_code import (
    computes_values,
    has_no_file,
    shippable,
    uninstalled_modules,
)
from chainforest.shadowing import allow_imports_from_current_folder
from cluster.devices import Hardware
from rbcc.graph import check_edges
from rbcc.structure import DagRequest
from tuning.space import Space

DAG_PARAMETERS = ("dag", "residual", "max_parents")


@dataclass(frozen=True, eq=False)
class Contender:
    """`user_modules` hold a user's code that is not installed, so workers may lack it.

    `code` describes the user's code and objects, as far as the settings do not. `form` is
    the encoder's, and `encoding` is what that adds to the key.
    """

    name: str
    method: Method
    estimator: Any
    space: Space
    seeded: bool
    user_modules: list[ModuleType]
    code: list[Any]
    form: str
    encoding: list[Any]
    hardware: Hardware
    stays_small: bool = False  # see `sized`

    @property
    def takes_raw(self) -> bool:
        return self.form in RAW_FORMS

    def build(self, seed: int, params: Mapping[str, Any]) -> Any:
        chosen = {name: self._choice(name, value) for name, value in params.items()}
        estimator = with_parameters(clone(self.estimator), clone(chosen, safe=False))
        if self.seeded:
            seeds = [
                name
                for name, value in estimator.get_params().items()
                if name == "random_state" or (name.endswith("__random_state") and value is None)
            ]
            estimator.set_params(**{name: seed for name in seeds if name not in params})
        for network in _sized_by_device(estimator) if self.stays_small else ():
            network.set_params(device="cpu")
        return estimator

    def sized(self, has_gpu: Callable[[], bool]) -> "Contender":
        """With one size for all fits of a network whose size follows its device.

        The full size is a setting, and so in the key. The small one stays off any later GPU.
        """
        if not _sized_by_device(self.estimator):
            return self
        if self.hardware.gpu is False or not has_gpu():
            return replace(self, stays_small=True)
        for network in _sized_by_device(estimator := clone(self.estimator)):
            network.set_params(full_size=True)
        return replace(self, estimator=estimator)

    def defaults(self) -> dict[str, Any]:
        """Without what it takes through `**kwargs` and was not given: that default is unknown."""
        settings = self.estimator.get_params()
        return {name: settings[name] for name in self.space.entries if name in settings}

    @cached_property
    def in_folds(self) -> dict[str, Any]:
        """The method's lighter settings for inner folds, where the user has set none."""
        if not (lighter := self.method.in_folds):
            return {}
        settings, usual = self.estimator.get_params(), type(self.estimator)().get_params()
        return {name: value for name, value in lighter.items() if settings[name] == usual[name]}

    def dag_requests(self, searched: bool) -> list[DagRequest]:
        """Every DAG that the defaults, or any trial of a search, would learn."""
        if not hasattr(self.estimator, "dag_request"):
            return []
        names = [name for name in DAG_PARAMETERS if searched and name in self.space.entries]
        choices = product(*(self.space.values(name) or () for name in names))
        variants = [{}, *(dict(zip(names, values, strict=True)) for values in choices)]
        requests = (self.build(0, params).dag_request() for params in variants)
        return [request for request in dict.fromkeys(requests) if request]

    def responses(self, searched: bool) -> set[str]:
        """The most that it gives, at its defaults and at each choice of a search."""
        entries = self.space.entries.items() if searched else ()
        choices = [
            {name: choice} for name, entry in entries if isinstance(entry, list) for choice in entry
        ]
        return {richest_response(self.build(0, params)) for params in [{}, *choices]}

    def is_revised_since(self, revisions: Mapping[str, Mapping[str, int]]) -> bool:
        """Whether our code for it predicts otherwise than at a run's `revisions`."""
        rows = _rows_behind(self.estimator) if ":" in self.method.name else [self.method]
        return any(row.revision != revisions.get(row.kind, {}).get(row.name, 1) for row in rows)

    def has_other_input_since(
        self, revisions: Mapping[str, Mapping[str, int]], data: Dataset
    ) -> bool:
        """Whether `data` is encoded for it otherwise than at a run's `revisions`."""
        if revisions.get("input", {}).get("encoding") == ENCODING_REVISION:
            return False
        return self.form == "scaled" or not is_plain(data.features, data.X, np.arange(len(data.y)))

    def identity(self) -> list[Any]:
        """All about the method that decides its results, and not its name."""
        package = sys.modules.get(self.method.estimator.split(":")[0].split(".")[0])
        version = str(getattr(package, "__version__", "")) if ":" in self.method.name else None
        settings = to_json([self.estimator.get_params(), self.seeded])
        described = [self.method.estimator, self.method.revision, self.code or None, version]
        return [*described, settings, *self.encoding]

    def _choice(self, name: str, value: Any) -> Any:
        """A stored trial holds JSON, which stands for one of the space's objects or the default."""
        entry = self.space.entries.get(name)
        if not isinstance(entry, list) or not isinstance(value, str | list | dict):
            return value
        described = to_json(value)
        known = [*entry, self.defaults().get(name)]
        return next(
            (choice for choice in known if to_json(json.loads(to_json(choice))) == described), value
        )


def make_contender(
    entry: MethodEntry,
    kind: str,
    labels: tuple[str, ...],
    has_text: bool = False,
    has_raw: bool = True,
) -> Contender | None:
    """None if the method serves the other kind of task. Bad settings are refused here."""
    if isinstance(entry.method, str):
        method = find_method(entry.method, kind)
    else:
        cls = type(entry.method) if _is_object(entry.method) else entry.method
        method = method_of_class(cls, kind)
    if method is None:
        return None
    try:
        estimator = _estimator(entry, method, labels)
        default_space = estimator.search_space() if hasattr(estimator, "search_space") else {}
        free = {name: e for name, e in default_space.items() if name not in entry.params}
        space = Space(free if entry.space is None else entry.space)
        _check_space(estimator, space)
        form = choose_form(method, estimator, entry.input, has_text, has_raw)
        if form in RAW_FORMS:
            list_columns(estimator := clone(estimator))
        code, modules = _user_code(entry, method, estimator, space)
        cloudpickle.dumps([clone(estimator), space.entries])  # as every task will
        if has_text and _rows_behind(estimator) and getattr(estimator, "text", False) is None:
            estimator.set_params(text=form in ("sparse", "words"))
    except Exception as error:  # a user's estimator can raise anything
        cause = str(error).strip()
        raise InputError(
            f"Method '{entry.title}': {cause}{'.' * (cause[-1:] not in '.?')}"
        ) from None
    hardware = Hardware(method.neural or bool(entry.gpu), entry.gpu)
    given = entry.method.get_params(deep=False) if _is_object(entry.method) else {}
    seeded = "random_state" not in entry.params and given.get("random_state") is None
    encoding = [form, ENCODING_REVISION] if has_text or form != "dense" else []
    return Contender(
        entry.title, method, estimator, space, seeded, modules, code, form, encoding, hardware
    )


def _user_code(
    entry: MethodEntry, method: Method, estimator: Any, space: Space
) -> tuple[list[Any], list[ModuleType]]:
    """What the key must hold beside the settings, and the modules to send to the workers."""
    contents, code = Contents(), list[Any]()
    to_json([estimator.get_params(), space.entries], contents)
    bases = type(estimator).__mro__
    if isinstance(entry.method, str):
        named = sys.modules[method.estimator.partition(":")[0]]
        modules = uninstalled_modules([named, *bases, *entry.params.values()])
        code += source_digests(modules)
        if ":" in method.name:
            code += [row.revision for row in _rows_behind(estimator) if row.revision > 1]
        if any(map(has_no_file, bases)) or any(map(computes_values, shippable(modules))):
            code.append(contents.of(type(estimator)))
    else:
        modules = []
        inner = (value for value in estimator.get_params().values() if hasattr(value, "get_params"))
        parts = [estimator, *inner]
        revisions = [row.revision for part in parts for row in _rows_behind(part)]
        code += [to_json(estimator, contents), contents.of(list(map(type, parts))), revisions]
    if contents.is_opaque:
        code.append(uuid.uuid4().hex)  # so that no other run has its key
    return code, shippable(uninstalled_modules([*modules, *contents.modules]))


def _rows_behind(estimator: Any) -> list[Method]:
    """Our methods whose class it has or extends."""
    return [row for base in type(estimator).__mro__ for row in rows_of_class(base)]


def _sized_by_device(estimator: Any) -> list[Any]:
    """Our networks in it that would take their `full_size` on a GPU, and only there."""
    parts = filter(_rows_behind, [estimator, *estimator.get_params().values()])
    undecided = {"full_size": None, "device": "auto"}.items()
    return [part for part in parts if undecided <= part.get_params(deep=False).items()]


def _is_object(method: Any) -> bool:
    return not (isinstance(method, str) or inspect.isclass(method))


def _estimator(entry: MethodEntry, method: Method, labels: tuple[str, ...]) -> Any:
    direct = {}
    if _is_object(entry.method):
        if entry.paper:
            raise ValueError("an object has its settings already; remove paper = true")
        estimator = _with_class_numbers(clone(entry.method), labels)
    else:
        factory = _import(method) if isinstance(entry.method, str) else entry.method
        if entry.paper and not hasattr(factory, "paper"):
            raise ValueError("no paper gives settings for it; remove paper = true")
        direct = {name: value for name, value in entry.params.items() if takes(factory, name)}
        estimator = (factory.paper if entry.paper else factory)(**{**method.params, **direct})
    if not is_estimator(estimator):
        raise ValueError("it is not a scikit-learn estimator, with fit, predict and get_params")
    if direct and type(estimator) is factory:
        refuse_lost(estimator, direct)
    estimator = _set(estimator, {n: v for n, v in entry.params.items() if n not in direct})
    if hasattr(estimator, "dag_request") and estimator.dag_request() is None:
        estimator.set_params(dag=check_edges(estimator.dag, len(labels), labels))
    return estimator


def _with_class_numbers(estimator: Any, labels: tuple[str, ...]) -> Any:
    """An object's `class_weight` names the user's classes, but its `y` will hold their numbers."""
    for name, weights in estimator.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(weights, dict):
            numbered = {class_number(label, labels): weight for label, weight in weights.items()}
            if None not in numbered:
                estimator.set_params(**{name: numbered})
    return estimator


def _import(method: Method) -> Any:
    if method.extra and not find_spec(method.extra):
        raise ValueError(
            f"it needs the package {method.extra}. Install it, or in chainforest's folder run "
            f"pip install '.[{method.extra}]'"
        )
    if ":" in method.name:
        allow_imports_from_current_folder()
    try:
        return method.estimator_class()
    except Exception as error:  # a user's module can raise anything
        raise ValueError(f"it cannot be imported: {type(error).__name__}: {error}") from None


def _set(estimator: Any, params: Mapping[str, Any]) -> Any:
    estimator = with_parameters(estimator, params)
    if hasattr(estimator, "_parameter_constraints"):
        check_parameters(estimator)
    return estimator


def _check_space(estimator: Any, space: Space) -> None:
    for name, entry in space.entries.items():
        for value in entry if isinstance(entry, list) else (entry["low"], entry["high"]):
            is_real = isinstance(entry, dict) and float in (type(entry["low"]), type(entry["high"]))
            _set(clone(estimator), {name: float(value) if is_real else value})
