"""The flags that say what a column holds, whatever it looks like."""

from collections.abc import Sequence

from chainforest.data.options import KINDS, ReadOptions
from chainforest.data.table import Table
from chainforest.errors import InputError


def given_kinds(table: Table, options: ReadOptions) -> dict[int, str]:
    """For each column that one of KINDS names, that option."""
    kinds: dict[int, str] = {}
    for kind in KINDS:
        for column in table.select(getattr(options, kind), f"--{kind}"):
            if kinds.setdefault(column, kind) != kind:
                raise InputError(
                    f"{table.source}: --{kinds[column]} and --{kind} both name "
                    f"{table.title(column)}. Leave it in one of them."
                )
    return kinds


def require_features(table: Table, columns: Sequence[int], options: ReadOptions) -> None:
    """A class is a category in any case, so --categorical may name it."""
    for kind in (kind for kind in KINDS if kind != "categorical"):
        for column in map(table.position, getattr(options, kind) or ()):
            if column is not None and column not in columns:
                raise InputError(
                    f"{table.source}: --{kind} names {table.title(column)}, which is no feature: "
                    f"it is predicted, dropped or holds the groups. Take it out of --{kind}."
                )
