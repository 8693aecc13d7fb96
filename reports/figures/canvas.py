"""A Matplotlib figure that is drawn once, for the page and as an SVG and a PDF file."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from markupsafe import Markup

from chainforest.drawing.names import fitted, text_width
from chainforest.drawing.styling import ACCENT, FAINT, INK, MUTED, styled
from reports.figures.pdf import as_pdf

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Figures are laid out in CSS pixels, and are narrow enough to be read on a phone.
WIDTH = 400
COLOURS = (ACCENT, "#d55e00", "#008a66", "#a9489b", "#a67c00", "#3d9fd1")
CHART_HEIGHT, LEGEND_ROW = 280, 18
PAGE_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"

_STYLE = {
    "font.size": 13,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "axes.labelcolor": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}

Legend = Sequence[tuple[str, str]]  # names and their colours


class Picture:
    """Draw within `chart` or `diagram`. Then `svg` is for the page, and `files` are by suffix.

    The files include the legend. The page lays out the legend itself, so that long names wrap.
    `title` is for screen readers and is unique in the page. `note` is added to the caption.
    """

    svg: Markup
    files: dict[str, bytes]

    def __init__(self, title: str, legend: Legend = (), note: str = "") -> None:
        self.title, self.legend, self.note = title, legend, note

    @contextmanager
    def chart(self, x_name: str, y_name: str) -> Iterator["Axes"]:
        with self._axes(CHART_HEIGHT, (72, 46, 314, 226)) as axes:
            axes.set(xlabel=x_name, ylabel=y_name)
            axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
            axes.grid(axis="y", color=FAINT)
            axes.xaxis.set_label_coords(0.5, -0.125)
            axes.yaxis.set_label_coords(-0.17, 0.5)
            yield axes

    @contextmanager
    def diagram(self, height: float) -> Iterator["Axes"]:
        """Blank axes whose coordinates are pixels from the top left corner."""
        with self._axes(height, (0, 0, WIDTH, height)) as axes:
            axes.set(xlim=(0, WIDTH), ylim=(height, 0))
            axes.set_axis_off()
            yield axes

    @contextmanager
    def _axes(self, height: float, box: tuple[float, float, float, float]) -> Iterator["Axes"]:
        """`box` is the axes' left, bottom, width and height, in pixels."""
        names = [fitted(name, WIDTH - 30) for name, _ in self.legend]
        columns = int(WIDTH // (max(map(text_width, names), default=0) + 30))
        below = LEGEND_ROW * math.ceil(len(names) / columns) + 6 * bool(names)
        whole, (left, bottom, across, up) = height + below, box
        with styled(self.title, _STYLE):
            from matplotlib.figure import Figure

            figure = Figure((WIDTH / 72, whole / 72), frameon=False)
            shares = (left / WIDTH, (bottom + below) / whole, across / WIDTH, up / whole)
            axes = figure.add_axes(shares, facecolor="none")
            axes.set_title("", y=1)  # a fixed place spares Matplotlib measuring every tick
            yield axes
            for place, (name, (_, colour)) in enumerate(zip(names, self.legend, strict=True)):
                row, column = divmod(place, columns)
                corner = (column / columns + 0.01, (below - LEGEND_ROW * (row + 1)) / whole)
                figure.text(*corner, f"● {name}", color=colour, gid="legend")
            body, pdf = _svg_body(figure), as_pdf(figure)
        opening = (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{WIDTH}" height="{whole:g}" viewBox="0 0 {WIDTH} {whole:g}" '
            f'font-family="{PAGE_FONTS}" stroke-linejoin="round">'
        )
        self.files = {"svg": (opening + body.replace(' id="legend"', "")).encode(), "pdf": pdf}
        inline = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {} {:g}">')
        without_legend = re.sub(r'<g id="legend">.*?</g>', "", body, flags=re.DOTALL)
        self.svg = inline.format(self.title, WIDTH, height) + Markup(without_legend)


def _svg_body(figure: "Figure") -> str:
    """The SVG after its opening tag."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    FigureCanvasSVG(figure).print_svg(text := io.StringIO())
    body = text.getvalue().partition("</metadata>")[2]
    body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
    return re.sub(r"<[^>]+>\s*", _compact, body)


def _compact(match: re.Match[str]) -> str:
    """One tag, without what the style sheet says and without ids that every figure repeats."""
    tag = re.sub(r'^<g id="(?!legend")[^"]*"', "<g", match[0])
    tag = re.sub(r'font-family: [^;"]*;? ?| transform="rotate\(-?0 [^"]*"', "", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag)).rstrip()
