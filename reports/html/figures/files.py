"""The run's `figures/` folder."""

import re
import unicodedata
from collections.abc import Mapping

from reports.html.figures.canvas import Picture
from reports.store.location import Location

FOLDER = "figures"
_KINDS = "speed|confusion|roc|precision-recall|calibration|layers|tuning|dag-[0-9]+"
_OURS = re.compile(rf"([0-9]+-[a-z0-9-]*({_KINDS})|ranks-[0-9]+)\.(pdf|svg)")


def file_stem(number: int, dataset: str, kind: str) -> str:
    """Safe on any disk and in LaTeX. The data set's number keeps similar names apart."""
    plain = unicodedata.normalize("NFKD", dataset).encode("ascii", "ignore").decode().lower()
    return "-".join([str(number), *re.findall("[a-z0-9]+", plain[:40]), kind])


def write_figures(location: Location, pictures: Mapping[str, Picture]) -> None:
    """Write each under its stem, and remove an earlier report's others."""
    files = {
        f"{stem}.{suffix}": content
        for stem, picture in pictures.items()
        for suffix, content in picture.files.items()
    }
    for name, content in files.items():
        location.write(f"{FOLDER}/{name}", content)
    for name in location.names(FOLDER):
        if name not in files and _OURS.fullmatch(name):
            location.delete(f"{FOLDER}/{name}")
