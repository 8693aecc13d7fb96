"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any

from typer import Argument, Option

from chainforest.data.options import ReadOptions

Test = Annotated[str | None, Option(help="A file of test rows.")]
Labels = Annotated[
    str | None, Option(help="Label columns: names, a glob, a Mulan XML file, first:N or last:N.")
]
Target = Annotated[str | None, Option(help="The class column.")]
Drop = Annotated[str | None, Option(help="Columns to leave out, with commas.")]
Groups = Annotated[str | None, Option(help="A column whose groups are never split.")]
Time = Annotated[
    str | None, Option(help="A column that orders the rows: test on the latest, as --ordered does.")
]
ModelWeights = Annotated[
    str | None, Option(help="A column of the rows' weights. [default: the model's]")
]
Weights = Annotated[str | None, Option(help="A column that says how much each row counts.")]
FoldColumn = Annotated[
    str | None, Option(help="A column that names each row's fold; -1 is always trained on.")
]
Costs = Annotated[
    str | None,
    Option(help="What mistakes cost: 'TRUTH -> PREDICTION = 10, …', or for labels 'miss = 10'."),
]
SavedThreshold = Annotated[
    float | None, Option(help="Of two classes, predict the positive one from this probability.")
]
DataDir = Annotated[str | None, Option(help="The catalogue's cache. [env: CHAINFOREST_DATA]")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Allow an estimator class of your own to be imported.")
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that fit or export wrote.")]
Positive = Annotated[
    str | None, Option(help="Of two classes, the one to find. [default: the rarer]")
]
ModelPositive = Annotated[
    str | None, Option(help="Of two classes, the one to find. [default: the model's]")
]
ModelTarget = Annotated[
    str | None, Option(help="The column of classes or tags. [default: the model's]")
]
Workers = Annotated[int | None, Option(help="How many CPUs to use. [default: all]")]
Address = Annotated[str | None, Option(help="Join this Ray cluster: host:port or auto.")]
MinAccuracy = Annotated[
    str | None,
    Option(
        metavar="SHARE",
        help="Answer only the rows that are so often right, such as 0.95 or 95%, and mark the rest "
        "for review. 0 answers all.",
    ),
]
RunFolder = Annotated[str, Argument(metavar="RUN", help="A run's folder or URI.")]


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**reading` one flag for each field of `ReadOptions`."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for option in fields(ReadOptions):
        kind: Any = int | None if option.type == int | None else str | None
        annotation = Annotated[kind, Option(help=option.metadata["help"])]
        parameters.append(
            inspect.Parameter(
                option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
