"""Names that fit their place in a figure. The browser picks the font, so widths are estimates."""

from unicodedata import east_asian_width


def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


def fitted(name: str, pixels: float) -> str:
    """One line of printable text. The middle goes, since similar names differ at their ends."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    shown, kept = name, min(len(name) // 2, int(pixels / 8))
    while text_width(shown) > pixels and kept:
        shown, kept = f"{name[:kept]}…{name[-kept:]}", kept - 1
    return shown


def _letter_width(letter: str) -> float:
    if letter in "…←MWmw@%" or east_asian_width(letter) in "WF":
        return 12.5
    if letter in "fijlrtI.,:;'/- ":
        return 4.5
    return 9.5 if letter.isupper() else 7.5
