"""A small copy of Matplotlib's font. Embedding from the whole one takes 0.2 s for each PDF."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.text import Text

_USUAL = frozenset([*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA0, 0x100)), *"\n−…←●"])


@contextmanager
def in_small_font(texts: Sequence["Text"]) -> Iterator[None]:
    """Print within this. If the copy lacks one of their signs, all keep the whole font."""
    with tempfile.TemporaryDirectory(prefix="chainforest-") as scratch:
        if all(_USUAL.issuperset(text.get_text()) for text in texts):
            (path := Path(scratch, "small.ttf")).write_bytes(_small_font())
            for text in texts:
                text.get_fontproperties().set_file(path)
        yield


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
