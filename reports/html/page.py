"""Fill the page's templates. Every value is escaped unless it is marked as markup."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from reports.html.bars import interval_bars
from reports.tables.ensembles import make_up
from reports.tables.labels import side_by_side
from reports.tables.mistakes import worst_labels
from reports.tables.scores import best_scores
from reports.wording import phrases as wording
from reports.wording.notes import decided_by, missing_notes, positive_note
from reports.wording.splits import resampled_units, splitting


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
    filters = (
        *(wording.score, wording.signed, wording.p_value, wording.p_equals, wording.seconds),
        *(wording.metric_name, wording.metric_heading, wording.counted, wording.listed),
        *(wording.percent, wording.probability, make_up, worst_labels),
        *(splitting, resampled_units, side_by_side, interval_bars),
        *(decided_by, missing_notes, positive_note, best_scores),
    )
    environment.filters.update({function.__name__: function for function in filters})
    environment.tests["known"] = lambda value: not math.isnan(value)
    return environment
