"""Fill the page's templates. Every value is escaped unless it is marked as markup."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from reports.figures.curves import FEW_CASES
from reports.figures.dags import MOST_LABELS
from reports.figures.scales import interval_bars
from reports.html.contents import Contents
from reports.sections.ensembles import make_up
from reports.sections.labels import side_by_side
from reports.sections.mistakes import worst_labels
from reports.sections.scores import best_scores
from reports.sections.splitting import resampled_units, splitting
from reports.wording import phrases as wording
from reports.wording.notes import decided_by, missing_notes, positive_note


def render(report: Contents, exported: list[str]) -> str:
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
    environment.globals.update(MOST_DAG_LABELS=MOST_LABELS, FEW_CASES=FEW_CASES)
    return environment
