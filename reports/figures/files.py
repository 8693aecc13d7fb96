"""The run's `figures/` folder."""

import os
import re
import unicodedata
from collections.abc import Mapping

from reports.figures.canvas import Picture
from reports.store.location import Location

FOLDER = "figures"
# Names alone cannot tell an earlier report's files from the user's, or from copies of ours.
WRITTEN = f"{FOLDER}/.written"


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
    earlier = location.read(WRITTEN).split() if location.exists(WRITTEN) else []
    for name in location.names(FOLDER):
        if name not in files and os.fsencode(name) in earlier:
            location.delete(f"{FOLDER}/{name}")
    if files or earlier:
        location.write(WRITTEN, "".join(f"{name}\n" for name in files))
    for name, content in files.items():
        location.write(f"{FOLDER}/{name}", content)
