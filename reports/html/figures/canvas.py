"""A Matplotlib figure that becomes inline SVG and leaves nothing on the disk."""

import io
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Figures are laid out in CSS pixels, and are narrow enough to be read on a phone.
WIDTH = 400
INK, MUTED, FAINT, ACCENT = "#1c2430", "#5b6675", "#e3e7ec", "#1b62b3"
COLOURS = (ACCENT, "#d55e00", "#008a66", "#a9489b", "#a67c00", "#3d9fd1")

_STYLE = {
    "svg.fonttype": "none",  # names stay text, and the browser finds a font for any script
    "text.parse_math": False,
    "font.size": 13,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


@dataclass(frozen=True)
class Picture:
    """The page sets the legend, as pairs of a name and its colour, so that long names wrap."""

    svg: Markup
    legend: list[tuple[str, str]] = field(default_factory=list)
    split: str = ""
    note: str = ""


def chart(title: str, x_name: str, y_name: str, draw: Callable[["Axes"], None]) -> Markup:
    """Axes with a grid. `title` is for screen readers, and is unique in the page."""

    def framed(axes: "Axes") -> None:
        axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
        axes.set_xlabel(x_name)
        axes.set_ylabel(y_name)
        # Fixed places spare Matplotlib from measuring every tick label.
        axes.xaxis.set_label_coords(0.5, -0.115)
        axes.yaxis.set_label_coords(-0.165, 0.5)
        axes.grid(axis="y")
        draw(axes)

    return _svg(title, 280, (0.18, 0.16, 0.79, 0.82), framed)


def diagram(title: str, height: float, draw: Callable[["Axes"], None]) -> Markup:
    """A blank sheet whose coordinates are pixels from its top left corner."""

    def blank(axes: "Axes") -> None:
        axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        draw(axes)

    return _svg(title, height, (0, 0, 1, 1), blank)


def _svg(
    title: str,
    height: float,
    box: tuple[float, float, float, float],
    draw: Callable[["Axes"], None],
) -> Markup:
    with _no_font_cache():
        from matplotlib import style
        from matplotlib.backends.backend_svg import FigureCanvasSVG
        from matplotlib.figure import Figure

    stream = io.StringIO()
    # The salt makes a figure's ids its own, and the same in every build.
    with style.context(["default", _STYLE, {"svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((WIDTH / 72, height / 72), frameon=False)
        axes = figure.add_axes(box, facecolor="none")
        axes.set_title("", y=1)
        draw(axes)
        FigureCanvasSVG(figure).print_svg(stream)
    body = stream.getvalue().partition("</metadata>")[2]
    body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
    body = re.sub(r"<[^>]+>\s*", _compact, body)
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {} {:g}">')
    return opening.format(title, WIDTH, height) + Markup(body)


def _compact(match: re.Match[str]) -> str:
    """One tag, without what the style sheet says and without ids that every figure repeats."""
    tag = re.sub(r'^<g id="[^"]*"', "<g", match[0])
    tag = re.sub(r'font-family: [^;"]*;? ?| transform="rotate\(-?0 [^"]*"', "", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag)).rstrip()


@contextmanager
def _no_font_cache() -> Iterator[None]:
    """Matplotlib's first import lists the system's fonts, slowly, and saves that in the home."""
    if "matplotlib.font_manager" in sys.modules or os.environ.get("MPLCONFIGDIR"):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="chainforest-") as scratch:
        changes = {"MPLCONFIGDIR": scratch, "XDG_CACHE_HOME": scratch}
        changes["MPL_IGNORE_SYSTEM_FONTS"] = "1"
        before = {name: os.environ[name] for name in changes if name in os.environ}
        os.environ.update(changes)
        try:
            yield
        finally:
            for name in changes:
                del os.environ[name]
            os.environ.update(before)
