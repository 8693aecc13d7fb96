"""`tables/summary.tex`: data sets by methods, in LaTeX that needs no package."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from chainforest.core.statistics.estimate import ROUNDING
from chainforest.core.target import kind_name
from chainforest.drawing.names import text_width
from reports.analysis.standings import Standing
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.tables.files import latex_text
from reports.wording.doubts import doubts, doubts_for_paper
from reports.wording.phrases import listed, metric_heading, score

# What fits the text of an `article` page. Widths are in the pixels of `text_width`.
PAGE_WIDTH, CELL_WIDTH, PADDING, PAGE_LINES = 600, 88, 11, 44
TIED, PARTIAL, NO_VALUE = r"$^\dagger$", "$^*$", "--"
LONGEST_DOUBTS = 600  # in letters; a LaTeX float cannot be longer than a page

Family = dict[Study, Verdict]


def summary(judged: Sequence[tuple[Study, Verdict]], standings: Sequence[Standing]) -> str:
    """A table for each kind of task and metric. Empty if nothing has a score."""
    families: dict[tuple[str, str], Family] = defaultdict(dict)
    for study, verdict in judged:
        if len(study.scored):
            families[study.kind, study.metric.name][study] = verdict
    tables: list[str] = []
    for key, family in families.items():
        alike = (found for found in standings if (found.kind, found.metric.name) == key)
        tables += _tables(family, next(alike, None))
    return "\n".join(tables)


def _tables(family: Family, standing: Standing | None) -> Iterator[str]:
    """Methods beyond the page's width continue below, and data sets in a further table."""
    lines = [(study.name, _cells(study, verdict)) for study, verdict in family.items()]
    ranks = _mean_ranks(list(family), standing)
    methods = list(dict.fromkeys([*ranks.index, *(name for _, cells in lines for name in cells)]))
    blocks = _blocks(methods, max(text_width(name) for name, _ in [*lines, ("Mean rank", {})]))
    size = max(1, PAGE_LINES // len(blocks) - 3)
    for start in range(0, len(lines), size):
        part = lines[start : start + size]
        footer = {name: f"{rank:.2f}" for name, rank in ranks.items()}
        is_last = start + size >= len(lines)
        caption = _caption(family, standing) if not start else f"{_title(family)}, continued."
        tabulars = (_tabular(block, part, footer if is_last else {}) for block in blocks)
        yield "\n".join(
            [
                r"\begin{table}[tp]",
                rf"\caption{{{caption}}}",
                r"\medskip\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                "\n\\par\\medskip\n".join(tabulars),
                "\\end{table}\n",
            ]
        )


def _cells(study: Study, verdict: Verdict) -> dict[str, str]:
    comparison, best = study.comparison, study.scored["score"].iloc[0]
    tied = comparison.not_told_apart.keys() - set(verdict.weak)
    cells = {}
    for row in study.scored.itertuples():
        mean, spread = score(row.score).replace("−", "$-$"), comparison.spread(row.method)
        is_best = abs(row.score - best) < ROUNDING and comparison.has_leaders_splits(row.method)
        cell = rf"\textbf{{{mean}}}" if is_best else mean
        if not math.isnan(spread):
            cell += rf"{{\tiny$\,\pm${spread:.3f}}}"
        cell += TIED * (row.method in tied and not is_best)
        cells[row.method] = cell + PARTIAL * (row.finished < row.planned)
    return cells


def _mean_ranks(family: list[Study], standing: Standing | None) -> pd.Series:
    """Best first, and of the methods that finished everywhere."""
    if standing:
        return pd.Series(standing.ranking.mean_ranks, standing.methods)
    if len(family) > 1:
        return pd.Series(dtype=float)
    board = family[0].scored.query("finished == planned").set_index("method")
    return (-family[0].sign * board["score"]).round(10).rank()


def _blocks(methods: list[str], first_column: float) -> list[list[str]]:
    blocks: list[list[str]] = []
    room = 0.0
    for method in methods:
        width = max(text_width(method), CELL_WIDTH) + PADDING
        if width > room:
            blocks.append([])
            room = PAGE_WIDTH - first_column - PADDING
        blocks[-1].append(method)
        room -= width
    return blocks


def _tabular(
    methods: list[str], lines: list[tuple[str, dict[str, str]]], ranks: dict[str, str]
) -> str:
    def row(name: str, cells: dict[str, str]) -> str:
        return (
            " & ".join([latex_text(name), *(cells.get(method, NO_VALUE) for method in methods)])
            + r" \\"
        )

    return "\n".join(
        [
            rf"\begin{{tabular}}{{{'l' * (1 + len(methods))}}}",
            r"\hline",
            row("Data set", {method: latex_text(method) for method in methods}),
            r"\hline",
            *(row(*line) for line in lines),
            r"\hline",
            *([row("Mean rank", ranks), r"\hline"] if ranks else []),
            r"\end{tabular}",
        ]
    )


def _title(family: Family) -> str:
    first = next(iter(family))
    kind = kind_name(first.kind, *(len(study.labels) for study in family))
    return latex_text(f"{metric_heading(first.metric)} on {kind} data")


def _caption(family: Family, standing: Standing | None) -> str:
    counts = {len(fits) > 1 for study in family for fits in study.comparison.fits.values()}
    spreads = {
        True: "standard deviation over the splits",
        False: "bootstrap standard error" + " where there is one split" * (True in counts),
    }
    spread = ", or ".join(words for several, words in spreads.items() if several in counts)
    lower = " (lower is better)" if next(iter(family)).sign < 0 else ""
    caption = (
        rf"{_title(family)}{lower}: mean $\pm$ {spread}. The best is in bold. {TIED}~Not "
        r"significantly worse than the best (5\%, Holm's adjustment)."
    )
    if any(verdict.weak for verdict in family.values()):
        caption += (
            " The splits are too few for that test to find even some wide gaps, so methods that "
            "are far behind on the test rows are not marked."
        )
    if any((study.scored["finished"] < study.scored["planned"]).any() for study in family):
        caption += f" {PARTIAL}~On only some of the splits."
    if standing and len(standing.scores) < len(family):
        caption += f" Mean ranks are over {len(standing.scores)} of the {len(family)} data sets."
    return " ".join([caption, *map(latex_text, _cautions(family))])


def _cautions(family: Family) -> Iterator[str]:
    """Bold type marks a winner, so the caption says where that means little."""
    if futile := [study.name for study, verdict in family.items() if verdict.nothing_learned]:
        yield f"No method is shown to have learned anything on {listed(futile)}."
    stated = doubts_for_paper(list(family))
    if sum(map(len, stated)) <= LONGEST_DOUBTS:
        yield from stated
    else:
        names = [study.name for study in family if doubts(study)]
        yield f"The scores on {listed(names)} are in doubt, for reasons that the protocol gives."
