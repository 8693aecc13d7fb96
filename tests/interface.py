"""Describe what the code on the path offers to users' programs, as plain data.

At a release, `python -P tests/interface.py > tests/fixtures/interface.json` records the part of it
that the manual shows.
"""

import dataclasses
import inspect
import json
import re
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
# By module, what the manual imports or names, and the classes of what its functions return.
DOCUMENTED = {
    "chainforest": "InputError export load_dataset load_model run",
    "chainforest.api": "Run",
    "chainforest.blending": "BlendClassifier MultiLabelBlendClassifier",
    "chainforest.data": "Dataset Encoder ReadingWarning TextFeature encode load_dataset "
    "make_splits read_features read_rows",
    "chainforest.data.resnet": "fetch_weights",
    "chainforest.models.archive": "VersionWarning",
    "chainforest.models.explaining": "ExplanationWarning",
    "chainforest.models.model": "Model",
    "chainforest.standard.catboost": "CatBoostClassifier MultiLabelCatBoostClassifier",
    "chainforest.standard.discriminant": "DiscriminantClassifier",
    "chainforest.standard.kernel_ridge": "KernelRidgeClassifier MultiLabelKernelRidgeClassifier",
    "chainforest.standard.lightgbm": "LightGBMClassifier MultiLabelLightGBMClassifier",
    "chainforest.standard.linear": "LinearClassifier MultiLabelLinearClassifier",
    "chainforest.standard.mlp": "MLPClassifier",
    "chainforest.standard.svm": "SVMClassifier",
    "rbcc": "BCCClassifier BDClassifier LogisticChainClassifier MajorityLabelSetClassifier "
    "OFRCCClassifier PowersetSVMClassifier PowersetTreesClassifier RBCCClassifier RCCClassifier "
    "RelevanceForestClassifier TSRCCClassifier learn_dag",
    "rbcc.base": "MultiLabelClassifier",
    "reports.analysis.metrics": "MULTI_CLASS Metric",
    "stacking": "CascadeClassifier ForestClassifier StackedForestClassifier cppm exp_map "
    "geodesic_distance log_cppm log_map vec",
    "stacking.base": "LayeredClassifier",
}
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


def signatures(shown):
    names = [f"{module}:{name}" for module, listed in DOCUMENTED.items() for name in listed.split()]
    names += [f"{name}.{member}" for name in names for member in _members(find(name)) & shown]
    return {
        name: None if _is_record(found := find(name)) else parameters(found)
        for name in sorted(names)
    }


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
        return set()
    names = {name for base in owner.__mro__ if _is_ours(base) for name in vars(base)}
    names |= {name for name in FROM_SCIKIT_LEARN if hasattr(owner, name)}
    if _is_record(owner):
        names |= {field.name for field in dataclasses.fields(owner)}
    return {name for name in names if not name.startswith("_")}


def _is_record(thing):
    """Users are handed these, and never build one."""
    return dataclasses.is_dataclass(thing) and not hasattr(thing, "fit")


def _is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] in PACKAGES


def _is_exception(thing):
    return inspect.isclass(thing) and issubclass(thing, BaseException)


def _words_in_the_manuals_code():
    root = Path(chainforest.__file__).parents[1]
    pages = (page.read_text() for page in [root / "README.md", *root.glob("docs/*.md")])
    code = " ".join(span for page in pages for span in re.findall(r"(?s)```.*?```|`.*?`", page))
    return {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}


def _record():
    words = _words_in_the_manuals_code()

    def shown(names):
        """A key, method or choice counts by its last word."""
        return [name for name in names if re.findall(r"[\w-]+", name)[-1] in words]

    with tempfile.TemporaryDirectory() as scratch:
        tables = {table: shown(names) for table, names in columns(Path(scratch)).items()}
    flags = {name: c | {"options": shown(c["options"])} for name, c in commands().items()}
    listed = {part.__name__: shown(part()) for part in (experiment_keys, methods, choices, sources)}
    return {"signatures": signatures(words), "commands": flags, **listed, "columns": tables}


if __name__ == "__main__":
    print(json.dumps(_record(), indent=1))
