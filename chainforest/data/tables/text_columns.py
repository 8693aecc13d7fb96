"""Which columns of a large CSV must be read as text, so that it reads like a small one."""

from collections.abc import Iterator, Sequence
from functools import partial

from chainforest.data.columns.features import given_kinds
from chainforest.data.columns.matching import Matcher
from chainforest.data.options import ReadOptions
from chainforest.data.table import Request, Table
from chainforest.data.tables import headerless
from chainforest.data.tables.roles import Roles, label_columns


def in_training(roles: Roles, options: ReadOptions, table: Table) -> Iterator[int]:
    found = roles.columns(table)
    set_aside = [*table.select(roles.drop, "--drop"), *found.values()]
    yield from (column for flag, column in found.items() if flag != "--weights")
    yield from (column for column, kind in given_kinds(table, options).items() if kind != "numeric")
    if roles.target is not None:
        yield from table.find([str(roles.target)], "--target")
    elif roles.labels is None:
        yield from table.columns_except(set_aside)[-1:]
    elif len(columns := label_columns(table, roles.labels, set_aside)) == 1:
        yield from columns


def request_for(matcher: Matcher, others: Sequence[str]) -> Request:
    """For a test file or rows to predict. `others` names its class, tag and group columns."""
    return Request(matcher.names, partial(_in_new_rows, matcher, others), named=others)


def _in_new_rows(matcher: Matcher, others: Sequence[str], table: Table) -> Iterator[int]:
    trained, features = matcher.trained, matcher.features[: len(matcher.names)]
    names = matcher.names if any(matcher.names) else table.names
    wanted = [
        name
        for name, feature in zip(headerless.names_in(table, names, trained), features, strict=False)
        if feature.categories is not None
        or feature.name in trained.dates
        or feature.name in trained.tags
        or (trained.mark_of(feature.name) or ".") != (table.decimal or ".")
    ]
    return (column for column in map(table.position, [*wanted, *others]) if column is not None)
