"""Lists in one cell, as Python, NumPy and R print them."""

import re

from chainforest.data.spelling import tidy

_QUOTED_TAG = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;'"][^,;]*)""")
_CALL = re.compile(r"(?:set|frozenset|list|tuple|array|c)\((.*?)(?:, ?dtype=[^()]*)?\)")
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")
_SPACED_NUMBERS = re.compile(r"[-+\d. ]+|(?:True|False| )+")


def unwrapped(text: str) -> str | list[str]:
    """A printed collection's items; or text without brackets, which a separator must split."""
    if text in ("character(0)", "integer(0)"):
        return []
    inner = _NUMPY_SCALAR.sub(r"\1", text)
    if call := _CALL.fullmatch(inner):
        inner = call[1] if call[1].startswith(("[", "{")) else f"[{call[1]}]"
    brackets, inner = inner[:1] + inner[-1:], inner[1:-1].strip()
    # '(new) cat (old)' and '(other)' are names.
    is_tuple = brackets == "()" and re.fullmatch(r"""|['"].*|[^()]*,[^()]*""", inner)
    if not (is_tuple or brackets in ("[]", "{}")):
        return text
    if re.search(r"""^['"]|[,;]""", inner):
        return ["".join(groups) for groups in _QUOTED_TAG.findall(inner)]
    return inner.split() if _SPACED_NUMBERS.fullmatch(inner) else inner


def items_of(text: str, separator: str | None) -> list[str]:
    """A printed collection's items, or else the parts of the text between separators."""
    content = unwrapped(text)
    if isinstance(content, str):
        content = content.split(separator) if separator else [content]
    return list(filter(None, map(tidy, content)))
