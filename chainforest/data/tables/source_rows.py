"""A source's training rows and then any test rows, as tables whose columns have their roles."""

from functools import partial
from typing import Any

from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.markers import with_split_markers
from chainforest.data.formats import read_table
from chainforest.data.options import ReadOptions
from chainforest.data.table import Request, Table
from chainforest.data.tables import parts, text_columns
from chainforest.data.tables.parts import Part
from chainforest.data.tables.roles import Roles, find_outcome, refuse_predicted, refuse_two_roles
from chainforest.data.tables.weights import WeightReader
from chainforest.errors import InputError


class SourceRows:
    """`parts` has the training rows, and the test rows once `read_test` knows their features.

    `requests` say how each was read. `set_aside` are the training columns that are no features.
    """

    def __init__(self, source: Any, y: Any, test: Any, roles: Roles, options: ReadOptions) -> None:
        self.source, self.y, self.roles = source, y, roles
        named = (roles.target, roles.time, roles.groups, roles.weights, roles.fold_column)
        request = Request(
            text_columns=partial(text_columns.in_training, roles, options),
            named=[column for column in named if isinstance(column, str)],
            keeps_given=_is_frame(source),
        )
        table = read_table(source, options, "X", request)
        self.options = with_split_markers(options, table)
        self.role_columns = roles.columns(table)
        self.dropped = table.select(roles.drop, "--drop")
        self.set_aside = [*self.dropped, *self.role_columns.values()]
        if table.outcome is None:
            refuse_two_roles(table, roles)
        self.test = table.test or test
        if roles.fold_column is not None and self.test is not None:
            raise InputError("--fold-column and test rows are two ways to split. Give only one.")
        if table.test is not None and test is not None:
            raise InputError(f"{table.source} has test rows of its own. Leave out --test.")
        self.weights = WeightReader(roles.weights, source, self.options)
        train = self._with_outcome(self.weights.weighed(table, is_last=self.test is None))
        if roles.time is not None:
            [column] = table.find([str(roles.time)], "--time")
            refuse_predicted(table, "--time", column, train.outcome_columns_in_table)
        self.train = parts.labelled(train, self.options)
        self.parts, self.requests = [self.train], [request]

    def read_test(self, matcher: Matcher, target: str | None) -> Part:
        train, test, is_pair = self.train, self.test, self.y is not None
        others = [train.table.names[column] for column in self.role_columns.values()]
        request = text_columns.request_for(matcher, others + ([target] if target else []))
        features = test[0] if isinstance(test, tuple | list) and test else test
        request = request._replace(keeps_given=_is_frame(features))
        weighed = self.weights.weighed
        part = parts.to_test(train, test, request, self.options, weighed, is_pair=is_pair)
        self.parts.append(part)
        self.requests.append(request)
        return part

    def _with_outcome(self, table: Table) -> Part:
        labels, target, options = self.roles.labels, self.roles.target, self.options
        if self.y is not None:
            given, shape = parts.given_apart(self.y, len(table.is_kept), "y", self.source)
            train = parts.with_y(table, given.beside(table), shape, options)
            self.set_aside += parts.copies_of_y(table, train.outcome_table, self.set_aside)
            return train
        if table.outcome is not None:
            return parts.with_stored_y(table, table.outcome, labels, target, options)
        return Part(table, table, find_outcome(table, labels, target, self.set_aside, options))


def _is_frame(source: Any) -> bool:
    """The raw form keeps a frame's dtypes. Held, its columns are also copied before a change."""
    return hasattr(source, "iloc")
