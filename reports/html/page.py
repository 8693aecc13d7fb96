"""Fill the page's templates. Every value is escaped unless it is marked as markup."""

import math
from collections.abc import Callable
from functools import cache
from inspect import getmembers, isfunction

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chainforest.core.measures.costs import costs_in_words
from reports.html.bars import with_bars
from reports.tables.ensembles import composition
from reports.tables.labels import side_by_side, worst_labels
from reports.tables.scores import best_scores
from reports.wording import notes, phrases, splits, thresholds


def render(report: object, exported: list[str]) -> str:
    """`report` is a `reports.contents.Contents`, and `exported` names its exported tables."""
    return _environment().get_template("page.html").render(report=report, exported=exported)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Callable] = [with_bars, composition, side_by_side, worst_labels, best_scores]
    filters.append(costs_in_words)
    wording = (notes, phrases, splits, thresholds)
    filters += [f for module in wording for _, f in getmembers(module, isfunction)]
    environment.filters.update({function.__name__: function for function in filters})
    environment.filters["f1_heading"] = Markup("{}<br>F1").format
    environment.tests["known"] = lambda value: not math.isnan(value)
    return environment
