"""A figure as PDF, set in a small copy of Matplotlib's font."""

import io
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT_SCALE = 0.87  # names are fitted to a browser's font, and Matplotlib's is wider
_USUAL = frozenset([*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA0, 0x100)), *"\n−…←●"])


def as_pdf(figure: "Figure") -> bytes:
    """Embedding from the whole font takes 0.2 s, so the copy serves unless it lacks a character."""
    from matplotlib.backends.backend_pdf import FigureCanvasPdf
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    is_covered = all(_USUAL.issuperset(text.get_text()) for text in texts)
    with tempfile.TemporaryDirectory(prefix="chainforest-") as scratch:
        (path := Path(scratch, "small.ttf")).write_bytes(_small_font())
        for text in texts:
            text.set_fontsize(float(text.get_fontsize()) * FONT_SCALE)
            text.get_fontproperties().set_file(path if is_covered else None)
        FigureCanvasPdf(figure).print_pdf(pdf := io.BytesIO(), metadata={"CreationDate": None})
    return pdf.getvalue()


@cache
def _small_font() -> bytes:
    from fontTools import subset
    from matplotlib import get_data_path

    options = subset.Options(glyph_names=True, legacy_kern=True, name_IDs=["*"])
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter, saved = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text="".join(_USUAL))
    with subset.load_font(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), options) as font:
        subsetter.subset(font)
        subset.save_font(font, saved, options)
    return saved.getvalue()
