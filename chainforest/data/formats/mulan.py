"""Mulan's XML files, which name the label columns."""

import re
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from chainforest.data import limits
from chainforest.errors import InputError


def xml_beside(arff: Path) -> Path | None:
    """The XML whose name is the longest start of the file's: scene.xml for scene-train.arff."""
    try:
        found = {p.stem.casefold(): p for p in arff.parent.iterdir() if p.suffix.lower() == ".xml"}
    except OSError:
        return None
    name = arff.name.casefold()
    ends = [match.start() for match in re.finditer(r"[-_. ]|train|test|$", name)]
    return next((found[name[:end]] for end in reversed(ends) if name[:end] in found), None)


def label_names(path: Path) -> list[str]:
    """The labels at every depth: Mulan nests them to describe a hierarchy."""
    try:
        if path.stat().st_size > limits.MAX_XML_BYTES:
            raise InputError(
                f"{path} is larger than the limit of {limits.MAX_XML_BYTES >> 20} MiB for a list "
                "of labels. Name the label columns with --labels."
            )
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except DefusedXmlException:
        raise InputError(
            f"{path} declares XML entities, which are not read. Remove its DOCTYPE."
        ) from None
    except ParseError as error:
        raise InputError(
            f"{path}, line {error.position[0]}: the XML is damaged or cut short ({error.msg}). "
            "Mend it, or name the label columns with --labels."
        ) from None
    except (LookupError, UnicodeError):
        raise InputError(f"{path}, line 1: the encoding is unknown. Save it as UTF-8.") from None
    names = [e.get("name", "") for e in root.iter() if e.tag.rpartition("}")[2] == "label"]
    if not names or not all(names):
        raise InputError(
            f'{path} does not list labels as <label name="…"/>. '
            "Name the label columns with --labels, or the class with --target."
        )
    return names
