"""Classes and tags that two files, or two parts of one, spell differently."""

import re
import shlex
from collections.abc import Iterable, Sequence

from chainforest.data.columns.parsing.values import Values, distinct_values
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import listed, loosely, tidy, without_zero_fraction
from chainforest.data.table import Table
from chainforest.errors import InputError

_DECORATION = re.compile(r"""^(b?['"])+|['".,;:!]+$|(?<=[^\W\d])[ _-]+(?=\w)""")


def renamed(names: Iterable[str], options: ReadOptions) -> list[str]:
    if not isinstance(options.rename_classes, dict):
        return list(names)
    new = {_plain(old): _plain(name) for old, name in options.rename_classes.items()}
    return [new.get(name, name) for name in names]


def warn_of_unused_renames(columns: Sequence[tuple[Table, int]], options: ReadOptions) -> None:
    if not options.rename_classes:
        return
    texts = [text for table, column in columns for text in distinct_values(table, column).texts]
    if idle := [old for old in options.rename_classes if not any(_plain(old) in t for t in texts)]:
        columns[0][0].warnings.append(f"--rename-classes names {listed(idle)}, which no row has.")


def require_shared_names(
    values: Values, noun: str, known: Sequence[str], unseen: Sequence[str], met: Iterable[int]
) -> None:
    """Refuse test rows that no method could get right only because of how they are spelled.

    `met` holds the positions of the `known` names that the test rows have.
    """
    absent = set(known).difference(known[position] for position in met)
    like = {_DECORATION.sub("", loosely(name)): name for name in known if name in absent}
    pairs = {
        name: like[key] for name in unseen if (key := _DECORATION.sub("", loosely(name))) in like
    }
    if not pairs and (len(unseen) < 2 or len(absent) < len(known)):
        return
    here, there = (list(pairs), list(pairs.values())) if pairs else (unseen, known)
    joint = "; " if any("," in name for name in (*here, *there)) else ", "
    changes = joint.join(f"{old} -> {new}" for old, new in pairs.items()) or "OLD -> NEW, …"
    raise InputError(
        f"{values.table.source}, {values.table.title(values.column)}: the test rows have the "
        f"{noun} {listed(here)} where the training rows have {listed(there)}, so no method could "
        f"get them right. If they are the same, add --rename-classes {shlex.quote(changes)}"
    )


def _plain(name: str) -> str:
    return without_zero_fraction(tidy(name))
