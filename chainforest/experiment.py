"""What a run is asked to do: the model of an experiment file."""

import inspect
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from chainforest.budget import budget_seconds
from chainforest.core.abstaining.evidence import as_accuracy
from chainforest.errors import InputError, suggestion
from chainforest.estimator_objects import is_estimator

OBJECTS = "objects"  # marks a stored method that only its live Run can rebuild
ROLES = ("groups", "time", "weights", "fold_column")  # options that name a column


# A class is named as its column spells it, or by the number or truth value that stands there.
ClassName = Annotated[str, BeforeValidator(str)]


def _shown(metric: Any) -> str:
    """A folder holds only the name of a function. Its full form may have a memory address."""
    return metric if isinstance(metric, str) else getattr(metric, "__name__", type(metric).__name__)


# A name or, from Python, a function or a scorer.
AskedMetric = Annotated[Any, PlainSerializer(_shown, when_used="unless-none")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
        return given


def _or_just(key: str) -> BeforeValidator:
    """Lets a string stand for a table that sets `key` alone."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


class Splits(_Section):
    folds: int | None = Field(default=None, ge=2)
    holdout: float | None = Field(default=None, gt=0, lt=1)
    ordered: bool = False
    repeats: int = Field(default=1, ge=1)
    split_copies: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.folds and self.holdout:
            raise ValueError("give folds or holdout, not both")
        return self


class Tuning(_Section):
    trials: int = Field(default=0, ge=0)
    validation: float = Field(default=0.25, gt=0, lt=1)
    early_stopping: bool = True
    parallel_trials: int = Field(default=4, ge=1)


class Resources(_Section):
    workers: int | None = Field(default=None, ge=1)
    gpus_per_trial: float | None = Field(default=None, ge=0, le=1)
    time_limit: float | None = Field(default=None, gt=0)
    memory_gb: float | None = Field(default=None, gt=0)
    budget: Annotated[float, BeforeValidator(budget_seconds)] | None = None
    wait_for_workers: Annotated[float, BeforeValidator(budget_seconds)] | None = None


class MethodEntry(_Section):
    """From Python, `method` may also be an estimator or its class, which then has a `name`."""

    method: Any
    name: str | None = Field(default=None, min_length=1)
    paper: bool = False
    params: dict[str, Any] = {}
    space: dict[str, Any] | None = None
    gpu: bool | None = None
    input: (
        Literal["dense", "scaled", "sparse", "words", "frame", "generated", "raw", "raw-text"]
        | None
    ) = None
    members: list[str] | None = Field(default=None, min_length=1)

    @property
    def title(self) -> str:
        return self.name or str(self.method)

    @property
    def holds_objects(self) -> bool:
        """Whether it is more than a run folder can store."""
        return not _is_plain([self.method, self.params, self.space])

    @field_validator("method")
    @classmethod
    def _name_or_estimator(cls, given: Any) -> Any:
        if not (isinstance(given, str) or is_estimator(given)):
            raise ValueError(
                "must be a method's name, or an estimator with fit, predict and get_params, "
                f"not {given!r}"
            )
        return given

    @model_serializer(mode="wrap")
    def _stored(self, as_usual: Any) -> Any:
        if not self.holds_objects:
            return as_usual(self)
        kind = self.method if inspect.isclass(self.method) else type(self.method)
        method = self.method if kind is str else f"{kind.__module__}:{kind.__qualname__}"
        given = {"method": self.method, "params": self.params, "space": self.space}
        shown = {key: repr(value) for key, value in given.items() if not _is_plain(value) or value}
        return {"method": method, "name": self.title, OBJECTS: shown}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.dtype.kind in "biufU"
    return value is None or isinstance(value, str | int | float)


class DatasetEntry(_Section):
    source: str
    name: str | None = Field(default=None, min_length=1)
    test: str | None = None
    labels: str | list[str] | None = None
    target: str | None = None
    drop: str | list[str] | None = None
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    fold_column: str | None = None
    read: dict[str, Any] = {}
    splits: Splits | None = None
    methods: list[str] | str | None = None
    optional: bool = False
    positive: ClassName | None = None
    costs: Any = None

    @property
    def reading(self) -> dict[str, Any]:
        """What a model keeps for `fit --like`. Its encoder records any embedding model."""
        read = {name: v for name, v in self.read.items() if not name.startswith("embedding")}
        return {**{role: getattr(self, role) for role in ROLES}, "read": read}


class Experiment(_Section):
    name: str
    datasets: list[Annotated[DatasetEntry, _or_just("source")]] = Field(min_length=1)
    methods: list[Annotated[MethodEntry, _or_just("method")]] | None = Field(
        default=None, min_length=1
    )
    splits: Splits = Splits()
    tuning: Tuning = Tuning()
    resources: Resources = Resources()
    metric: AskedMetric = None
    costs: Any = None
    threshold: Any = None
    positive: ClassName | None = None
    decision_rules: bool = True
    min_accuracy: Annotated[float, BeforeValidator(as_accuracy)] | None = None
    inner_folds: int | None = Field(default=None, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**32)
    method_sets: dict[str, list[str]] = {}
    published: dict[str, dict[str, dict[str, float]]] = {}

    @model_validator(mode="after")
    def _known_method_sets(self) -> Self:
        for entry in self.datasets:
            if isinstance(entry.methods, str) and entry.methods not in self.method_sets:
                raise ValueError(
                    f"a data set's methods must be a list or the name of one in [method_sets], "
                    f"not '{entry.methods}'"
                )
        return self

    @model_validator(mode="after")
    def _distinct_methods(self) -> Self:
        titles = [entry.title for entry in self.methods or ()]
        for title in titles:
            if titles.count(title) > 1:
                raise ValueError(f"two methods are called '{title}'; give each its own name")
        return self


def parse_experiment(content: dict[str, Any], origin: str) -> Experiment:
    try:
        return Experiment.model_validate(content)
    except ValidationError as errors:
        # A misspelt key is the likely cause of a missing one, so it is named first.
        error = min(errors.errors(), key=lambda found: found["type"] != "value_error")
        place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"])
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if error["type"] not in ("value_error", "missing"):
            problem += f", not {error['input']!r}"
        message = ": ".join(filter(None, [origin, place.lstrip("."), problem]))
        raise InputError(message if message[-1] in ".?" else f"{message}.") from None
