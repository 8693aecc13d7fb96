"""The tags in each cell of a column, as people type them and as Python, NumPy and R print them."""

import re
import shlex
from collections import Counter

from chainforest.data.columns.parsing.markers import LIST_TRUE_MISSING, replaces_usual_spellings
from chainforest.data.columns.parsing.tag_lists import items_of, unwrapped
from chainforest.data.columns.parsing.values import Values
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING, MISSING_NUMBER, listed, loosely, quoted

_JOINT = re.compile(r"\s*([&+/\\·•、，；])\s*|( (?:and|und|et|y|e|en|or|-) )", re.IGNORECASE)
_PLACEHOLDERS = MISSING_NUMBER - MISSING
# These say that the tags are not known, which is not to say that there are none.
_UNKNOWN = {"missing", "unknown"}


def split_tags(values: Values, options: ReadOptions, *, is_training: bool) -> list[list[str]]:
    """The tags of each of the column's distinct values."""
    contents = [unwrapped(text) for text in values.texts]
    plain = [content if isinstance(content, str) else "" for content in contents]
    separator = options.tag_separator or _tag_separator(values, plain, is_training)
    tag_sets = [items_of(text, separator) for text in values.texts]
    if not replaces_usual_spellings(options):
        _clear_placeholders(values, tag_sets)
    if not options.tag_separator and any(plain):
        _warn_of_joined_tags(values, tag_sets)
    return tag_sets


def _clear_placeholders(values: Values, tag_sets: list[list[str]]) -> None:
    """A lone '-' or 'none' is how people write that there are no tags."""
    listed_with_others = {loosely(tag) for tags in tag_sets if len(tags) > 1 for tag in tags}
    emptied, kept = [], []
    for text, tags in zip(values.texts, tag_sets, strict=True):
        if (key := loosely(text)) not in _PLACEHOLDERS or key in listed_with_others:
            continue
        if values.table.is_free_text and key not in _UNKNOWN:
            tags.clear()
            emptied.append(text)
        else:
            kept.append(text)
    if emptied:
        values.warn(
            f"{listed(emptied)} was read as no tags. If it is a real tag, {LIST_TRUE_MISSING}"
        )
    if kept:
        values.warn(
            f"{listed(kept)} was read as a tag. If it is not one, empty the cell or remove the row."
        )


def _warn_of_joined_tags(values: Values, tag_sets: list[list[str]]) -> None:
    """'R&B' is one tag, but 'cat & dog' beside 'cat' or 'dog' may be two."""
    tags = dict.fromkeys(tag for tags in tag_sets for tag in tags)
    pieces = {tag: {piece.casefold() for piece in _JOINT.split(tag)[::3]} for tag in tags}
    uses = Counter(piece for parts in pieces.values() for piece in parts)
    alone = {tag.casefold() for tag in tags}
    joined = [
        tag
        for tag, parts in pieces.items()
        if len(parts) > 1
        and "" not in parts
        and (parts & alone or all(uses[piece] > 1 for piece in parts))
    ]
    if joined and (joint := _JOINT.search(joined[0])):
        values.warn(
            f"{listed(joined)} was read as one tag, though it holds the name of another. If it is "
            f"several, use --tag-separator {shlex.quote(joint[1] or joint[2])}; if not, name the "
            "real separator, as in --tag-separator ';'."
        )


def _tag_separator(values: Values, texts: list[str], is_training: bool) -> str:
    used = [sign for sign in ";|," if any(sign in text for text in texts)]
    if len(used) == 1:
        return used[0]
    if not used and is_training:
        # 'guinea pig' is one tag, but 'cat dog' beside 'cat' and 'dog' may be two.
        pieces = [set(text.replace("/", " ").replace("+", " ").split()) for text in texts]
        uses = Counter(piece for parts in pieces for piece in parts)
        unclear = [len(parts) > 1 and all(uses[piece] > 1 for piece in parts) for parts in pieces]
    else:
        unclear = [bool(used) and used[-1] in text for text in texts]
    if any(unclear):
        raise values.error(
            unclear,
            f"it is unclear what separates the tags in {quoted(values.first(unclear))}. "
            "Name it with --tag-separator, as in --tag-separator ';' or --tag-separator space.",
        )
    return ";"
