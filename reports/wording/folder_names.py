"""A report is passed on, so its texts name no folder of its maker's machine and no password."""

import re

from reports.store.uris import without_secrets

_NAME = r"[^\s/\\'\"<>|:,;()]+"
_FOLDER = rf"{_NAME}(?:(?:,? [(]?|[)] ?|['(,])(?![.~]){_NAME})*\)?[/\\]+"
_ROOT = r"(?:file://|~\w*|\.\.?|[A-Za-z]:)?[/\\]+"
_PATH = (
    rf"(?<![\w/\\.:)\]<-])(?:{_ROOT}(?P<folders>(?:{_FOLDER})+)(?P<last>{_NAME})?"
    rf"|(?:[\w.-]+/)+(?P<file>[\w.-]+\.[a-z]{{2,7}})\b)"
)
_URL = r"\b(?!file:)\w{2,}://[^\s'\"]*"
_QUOTED = r"(?<!\w)'.*?'(?!\w)"


def without_folders(text: str, keep_quoted: bool = False) -> str:
    """Of a path only the file's name stays. In our own warnings, what is quoted is data."""
    kept = f"{_QUOTED}|{_URL}" if keep_quoted else _URL
    return re.sub(f"(?P<kept>{kept})|{_PATH}", _shortened, without_secrets(text))


def _shortened(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if whole := parts["kept"] or parts["file"]:
        return whole
    last = parts["last"] or ""
    name = last.rstrip(".")
    if "." not in name[1:]:  # it is a folder too
        return "…" + last[len(name) :]
    # Keep the path within a library, which has many files of one name.
    library = re.search(r"(?:site|dist)-packages[/\\](.*)", parts["folders"])
    return (library[1] if library else "") + last
