"""A method as an experiment configures it: its estimator, its settings and its search space."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from types import ModuleType
from typing import Any

import cloudpickle
from sklearn.base import clone

from chainforest.errors import InputError, suggestion
from chainforest.experiment import MethodEntry
from chainforest.methods import Method, find_method
from chainforest.running.identity import code_identity, to_json, uninstalled_modules
from chainforest.shadowing import allow_imports_from_current_folder
from rbcc.graph import check_edges
from rbcc.structure import DagRequest
from tuning.space import Space

DAG_PARAMETERS = ("dag", "residual", "max_parents")


@dataclass(frozen=True, eq=False)
class Contender:
    """`own_modules` hold a user's code that is not installed, so workers may lack it."""

    name: str
    method: Method
    estimator: Any
    space: Space
    seeded: bool
    own_modules: list[ModuleType]

    def build(self, seed: int, params: Mapping[str, Any]) -> Any:
        return build_estimator(self.estimator, seed if self.seeded else None, {}, params)

    def defaults(self) -> dict[str, Any]:
        settings = self.estimator.get_params()
        return {name: settings[name] for name in self.space.entries}

    def dag_requests(self, searched: bool) -> list[DagRequest]:
        """Every DAG that the defaults, or any trial of a search, would learn."""
        if not hasattr(self.estimator, "dag_request"):
            return []
        names = [name for name in DAG_PARAMETERS if searched and name in self.space.entries]
        choices = product(*(self.space.values(name) or () for name in names))
        variants = [{}, *(dict(zip(names, values, strict=True)) for values in choices)]
        requests = (self.build(0, params).dag_request() for params in variants)
        return [request for request in dict.fromkeys(requests) if request]

    def identity(self) -> list[Any]:
        """All about the method that decides its results, and not its name."""
        package = sys.modules[self.method.estimator.split(":")[0].split(".")[0]]
        code = code_identity(type(self.estimator), self.own_modules) or None
        version = str(getattr(package, "__version__", "")) if ":" in self.method.name else None
        settings = [self.estimator.get_params(), self.seeded]
        return [self.method.estimator, self.method.revision, code, version, to_json(settings)]


def build_estimator(
    template: Any, seed: int | None, dags: Mapping[DagRequest, Any], params: Mapping[str, Any]
) -> Any:
    """A fresh estimator, given its DAG if that is among `dags`."""
    estimator = clone(template)
    if seed is not None:
        unset = [
            n
            for n, v in estimator.get_params().items()
            if n.endswith("__random_state") and v is None
        ]
        own = ["random_state"] if "random_state" in estimator.get_params(deep=False) else []
        estimator.set_params(**dict.fromkeys([*own, *unset], seed))
    estimator.set_params(**params)
    if hasattr(estimator, "dag_request") and (request := estimator.dag_request()) in dags:
        estimator.set_params(dag=dags[request])
    return estimator


def make_contender(entry: MethodEntry, kind: str, labels: tuple[str, ...]) -> Contender | None:
    """None if the method serves the other kind of task. Bad settings are refused here."""
    method = find_method(entry.method, kind)
    if method is None:
        return None
    try:
        estimator = _estimator(entry, method, labels)
        default_space = estimator.search_space() if hasattr(estimator, "search_space") else {}
        free = {name: e for name, e in default_space.items() if name not in entry.params}
        space = Space(free if entry.space is None else entry.space)
        _check_space(estimator, space)
        named = sys.modules[method.estimator.partition(":")[0]]
        modules = uninstalled_modules([named, *type(estimator).__mro__, *entry.params.values()])
        cloudpickle.dumps(clone(estimator))  # as every task will
    except Exception as error:  # a user's estimator can raise anything
        cause = str(error).strip()
        raise InputError(
            f"Method '{entry.title}': {cause}{'.' * (cause[-1:] not in '.?')}"
        ) from None
    if entry.gpu is not None:
        method = replace(method, neural=entry.gpu)
    seeded = "random_state" not in entry.params
    return Contender(entry.title, method, estimator, space, seeded, modules)


def _estimator(entry: MethodEntry, method: Method, labels: tuple[str, ...]) -> Any:
    factory = _import(method)
    if entry.paper and not hasattr(factory, "paper"):
        raise ValueError("no paper gives settings for it; remove paper = true")
    arguments = inspect.signature(factory).parameters
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
    direct = {n: v for n, v in entry.params.items() if n in arguments or takes_any}
    estimator = (factory.paper if entry.paper else factory)(**{**method.params, **direct})
    if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params", "set_params")):
        raise ValueError("it is not a scikit-learn estimator, with fit, predict and get_params")
    _set(estimator, {name: value for name, value in entry.params.items() if name not in direct})
    if hasattr(estimator, "dag_request") and estimator.dag_request() is None:
        estimator.set_params(dag=check_edges(estimator.dag, len(labels), labels))
    return estimator


def _import(method: Method) -> Any:
    if ":" in method.name:
        allow_imports_from_current_folder()
    try:
        return method.estimator_class()
    except Exception as error:  # a user's module can raise anything
        raise ValueError(f"it cannot be imported: {type(error).__name__}: {error}") from None


def _set(estimator: Any, params: Mapping[str, Any]) -> None:
    known = estimator.get_params()
    for name in params:
        if name not in known:
            raise ValueError(f"unknown parameter '{name}'. {suggestion(name, known)}")
    estimator.set_params(**params)
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()


def _check_space(estimator: Any, space: Space) -> None:
    for name, entry in space.entries.items():
        for value in entry if isinstance(entry, list) else (entry["low"], entry["high"]):
            is_real = isinstance(entry, dict) and float in (type(entry["low"]), type(entry["high"]))
            _set(clone(estimator), {name: float(value) if is_real else value})
