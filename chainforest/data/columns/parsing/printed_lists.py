"""Lists in one cell, as Python, NumPy and R print them."""

import re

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
