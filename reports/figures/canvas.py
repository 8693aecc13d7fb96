"""A Matplotlib figure that is drawn once, for the page and as an SVG and a PDF file."""

import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from chainforest.drawing.names import fitted, text_width
from chainforest.drawing.styling import ACCENT, FAINT, MUTED, styled
from reports.figures.pdf_font import in_small_font

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Figures are laid out in CSS pixels, and are narrow enough to be read on a phone.
WIDTH = 400
COLOURS = (ACCENT, "#d55e00", "#008a66", "#a9489b", "#a67c00", "#3d9fd1")
CHART_HEIGHT, LEGEND_ROW = 280, 18
# Names are fitted to a browser's usual font. A PDF has Matplotlib's, which is wider.
PAGE_FONTS, PDF_FONT_SCALE = "Helvetica, Arial, 'Liberation Sans', sans-serif", 0.87

_STYLE = {
    "font.size": 13,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
}

Draw = Callable[["Axes"], None]
Line = list[tuple[float, float]]
Legend = Sequence[tuple[str, str]]  # names and their colours


@dataclass(frozen=True)
class Picture:
    """`files` are by suffix, and hold the legend. The page sets its own, so that names wrap."""

    svg: Markup
    files: dict[str, bytes]
    legend: Legend
    split: str = ""
    note: str = ""


def chart(title: str, x_name: str, y_name: str, draw: Draw, legend: Legend) -> Picture:
    """Axes with a grid. `title` is for screen readers, and is unique in the page."""

    def framed(axes: "Axes") -> None:
        axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
        draw(axes)
        _frame(axes, x_name, y_name)

    return _picture(title, CHART_HEIGHT, (72, 46, 314, 226), framed, legend)


def diagram(title: str, height: float, draw: Draw) -> Picture:
    """A blank sheet whose coordinates are pixels from its top left corner."""

    def blank(axes: "Axes") -> None:
        axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        draw(axes)

    return _picture(title, height, (0, 0, WIDTH, height), blank, ())


def _frame(axes: "Axes", x_name: str, y_name: str) -> None:
    """Lines and texts at fixed places. Matplotlib's own ticks would double a chart's time."""
    ticks = []
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        values = np.asarray(axis.get_major_locator()())
        values = values[abs((values - low) / (high - low) - 0.5) < 0.5001]
        names = axis.get_major_formatter().format_ticks(list(values))
        ticks.append(list(zip((values - low) / (high - low), names, strict=True)))
    place: dict[str, Any] = {"transform": axes.transAxes, "clip_on": False}
    grid: list[Line] = [[(0, y), (1, y)] for y, _ in ticks[1]]
    edges: list[Line] = [
        [(0, 1), (0, 0)],
        [(0, 0), (1, 0)],
        *([(x, 0), (x, -0.016)] for x, _ in ticks[0]),
    ]
    for lines, colour in ((grid, FAINT), (edges, MUTED)):
        points = np.array([point for line in lines for point in (*line, (np.nan, np.nan))])
        points = points.reshape(-1, 2)
        axes.plot(points[:, 0], points[:, 1], color=colour, linewidth=0.8, zorder=0.5, **place)
    for x, name in ticks[0]:
        axes.text(x, -0.08, name, color=MUTED, ha="center", **place)
    for y, name in ticks[1]:
        axes.text(-0.018, y - 0.02, name, color=MUTED, ha="right", **place)
    axes.text(0.5, -0.175, x_name, ha="center", **place)
    axes.text(-0.18, 0.5, y_name, ha="center", rotation=90, rotation_mode="anchor", **place)


def _picture(
    title: str, height: float, box: tuple[float, float, float, float], draw: Draw, legend: Legend
) -> Picture:
    """`box` is the axes' left, bottom, width and height, in pixels."""
    names = [fitted(name, WIDTH - 30) for name, _ in legend]
    columns = int(WIDTH // (max(map(text_width, names), default=0) + 30))
    below = LEGEND_ROW * math.ceil(len(names) / columns) + 6 * bool(names)
    whole, text, pdf = height + below, io.StringIO(), io.BytesIO()
    with styled(title, _STYLE):
        from matplotlib.backends.backend_pdf import FigureCanvasPdf
        from matplotlib.backends.backend_svg import FigureCanvasSVG
        from matplotlib.figure import Figure

        figure = Figure((WIDTH / 72, whole / 72), frameon=False)
        left, bottom, across, up = box
        axes = figure.add_axes((left / WIDTH, (bottom + below) / whole, across / WIDTH, up / whole))
        axes.set_title("", y=1)
        axes.set_axis_off()
        draw(axes)
        for place, (name, (_, colour)) in enumerate(zip(names, legend, strict=True)):
            row, column = divmod(place, columns)
            corner = (column / columns + 0.01, (below - LEGEND_ROW * (row + 1)) / whole)
            figure.text(*corner, f"● {name}", color=colour, gid="legend")
        FigureCanvasSVG(figure).print_svg(text)
        texts = [*axes.texts, *figure.texts]
        for own in texts:
            own.set_fontsize(float(own.get_fontsize()) * PDF_FONT_SCALE)
        with in_small_font(texts):
            FigureCanvasPdf(figure).print_pdf(pdf, metadata={"CreationDate": None})
    body = text.getvalue().partition("</metadata>")[2]
    body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
    body = re.sub(r"<[^>]+>\s*", _compact, body)
    bare = re.sub(r'<g id="legend">.*?</g>', "", body, flags=re.DOTALL)
    inline = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {} {:g}">')
    alone = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{WIDTH}" height="{whole:g}" viewBox="0 0 {WIDTH} {whole:g}" '
        f'font-family="{PAGE_FONTS}" stroke-linejoin="round">'
    )
    files = {
        "svg": (alone + body.replace('<g id="legend">', "<g>")).encode(),
        "pdf": pdf.getvalue(),
    }
    return Picture(inline.format(title, WIDTH, height) + Markup(bare), files, legend)


def _compact(match: re.Match[str]) -> str:
    """One tag, without what the style sheet says and without ids that every figure repeats."""
    tag = re.sub(r'^<g id="(?!legend")[^"]*"', "<g", match[0])
    tag = re.sub(r'font-family: [^;"]*;? ?| transform="rotate\(-?0 [^"]*"', "", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag)).rstrip()
