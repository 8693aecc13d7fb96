"""Matplotlib, with our settings in place of the user's."""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

INK, MUTED, FAINT, ACCENT = "#1c2430", "#5b6675", "#e3e7ec", "#1b62b3"

_STYLE = {
    "svg.fonttype": "none",  # names stay text, and the viewer finds a font for any script
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "ytick.left": False,
}


@contextmanager
def styled(salt: str, settings: Mapping[str, Any]) -> Iterator[None]:
    """Import from Matplotlib within this. `salt` makes an SVG's ids unique and repeatable."""
    with _no_font_cache():
        from matplotlib import figure, style  # noqa: F401 (the first lists the fonts)

    overrides = {**_STYLE, **settings, "svg.hashsalt": salt}
    with style.context(["default", overrides]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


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
