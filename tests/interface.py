"""Describe what the code on the path offers to users' programs, as plain data.

At a release, `python -P tests/interface.py > tests/fixtures/interface-N.json` records it.
"""

import dataclasses
import inspect
import json
import tempfile
from functools import reduce
from importlib import import_module
from pathlib import Path

import pyarrow.parquet as pq
from typer.main import get_command

import chainforest
from chainforest.cli.commands import app
from chainforest.data.catalogue import CATALOGUE
from chainforest.data.catalogue.built_in import BUILT_IN
from chainforest.experiment import Experiment
from chainforest.methods import METHODS

PACKAGES = ("chainforest", "cluster", "rbcc", "reports", "stacking", "tuning")
WITH_ALL = (
    "chainforest",
    "chainforest.blending",
    "chainforest.data",
    "chainforest.data.catalogue",
    "rbcc",
    "stacking",
)
# What the manual names outside any `__all__`, and the classes of what its functions return.
DOCUMENTED = (
    "chainforest.api:Run",
    "chainforest.data.resnet:MODEL",
    "chainforest.data.resnet:ResNet18",
    "chainforest.data.resnet:fetch_weights",
    "chainforest.models.archive:VersionWarning",
    "chainforest.models.model:Model",
    "rbcc.base:MultiLabelClassifier",
    "stacking.base:LayeredClassifier",
)
FROM_SCIKIT_LEARN = ("get_params", "score", "set_params")


def find(name):
    """The object at `module:attribute.attribute`. A dataclass's field counts as an attribute."""

    def member(owner, attribute):
        return getattr(owner, "__dataclass_fields__", {}).get(attribute) or getattr(
            owner, attribute
        )

    module, _, path = name.partition(":")
    return reduce(member, path.split("."), import_module(module))


def parameters(function):
    """Such as "a, b=, *, c=, **more", where `=` marks a default. None for what is not our code."""
    if not (callable(function) and _is_ours(function)) or _is_exception(function):
        return None
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))[1:-1].replace("Ellipsis", "")


def signatures():
    from chainforest.models.file.trust import TRUSTED

    stored = [f"{module}:{name}" for module, names in TRUSTED.items() for name in names]
    names = [name for name in [*exports(), *DOCUMENTED, *stored] if name.startswith(PACKAGES)]
    names += [f"{name}.{member}" for name in names for member in _members(find(name))]
    return {name: parameters(find(name)) for name in sorted(names)}


def exports():
    return [f"{module}:{name}" for module in WITH_ALL for name in import_module(module).__all__]


def commands():
    """Each command's arguments in order, and its flags. `=` marks a value, `!` a required one."""

    def spelt(parameter):
        marks = "=" * (not getattr(parameter, "is_flag", False)) + "!" * parameter.required
        return [name + marks for name in [*parameter.opts, *parameter.secondary_opts]]

    return {
        name: {
            f"{kind}s": [s for p in command.params if p.param_type_name == kind for s in spelt(p)]
            for kind in ("argument", "option")
        }
        for name, command in get_command(app).commands.items()
    }


def experiment_keys():
    """Dotted, such as `datasets.splits.folds`. `!` marks a required one."""
    schema = Experiment.model_json_schema()

    def keys(node, prefix):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for inner in [*node.get("anyOf", ()), *filter(None, [node.get("items")])]:
            yield from keys(inner, prefix)
        for key, value in node.get("properties", {}).items():
            yield prefix + key + "!" * (key in node.get("required", ()))
            yield from keys(value, f"{prefix}{key}.")

    return sorted(set(keys(schema, "")))


def methods():
    return [f"{method.kind} {method.name}" for method in METHODS]


def choices():
    """The words that the methods' parameters take, such as `RBCCClassifier dag=pc`."""
    return sorted(
        {
            f"{estimator.__name__} {parameter}={option}"
            for estimator in (method.estimator_class() for method in METHODS)
            if _is_ours(estimator)
            for parameter, rules in estimator._parameter_constraints.items()
            for rule in rules
            for option in getattr(rule, "options", ())
        }
    )


def sources():
    recipes = Path(chainforest.__file__).with_name("recipes").glob("*.toml")
    return sorted([*BUILT_IN, *CATALOGUE, *(recipe.stem for recipe in recipes)])


def columns(folder):
    """Of the files that a run in `folder` writes, and of the data frames that it returns."""
    run = chainforest.run("digits", folder, methods="majority", holdout=0.5, quiet=True)
    files = {path.name: pq.read_schema(path).names for path in sorted(folder.glob("*.parquet"))}
    frames = {f"Run.{n}": list(getattr(run, n)) for n in ("leaderboard", "results", "trials")}
    return files | frames


def _members(owner):
    if not inspect.isclass(owner):
        return []
    names = {name for base in owner.__mro__ if _is_ours(base) for name in vars(base)}
    names |= {name for name in FROM_SCIKIT_LEARN if hasattr(owner, name)}
    if dataclasses.is_dataclass(owner):
        names |= {field.name for field in dataclasses.fields(owner)}
    # scikit-learn adds the `set_fit_request` family to each class, differently in each version.
    return [
        name
        for name in names
        if name == "__call__" or not (name.startswith("_") or name.endswith("_request"))
    ]


def _is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] in PACKAGES


def _is_exception(thing):
    return inspect.isclass(thing) and issubclass(thing, BaseException)


if __name__ == "__main__":
    parts = [signatures, exports, commands, experiment_keys, methods, choices, sources]
    with tempfile.TemporaryDirectory() as scratch:
        offered = {part.__name__: part() for part in parts} | {"columns": columns(Path(scratch))}
    print(json.dumps(offered, indent=1))
