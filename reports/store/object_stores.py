"""What S3 and GCS need beyond a disk: retries after transient errors, and content types."""

import mimetypes
import random
import re
import time
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import parse_qs

from reports.store.uris import without_secrets

T = TypeVar("T")

# A store that has never answered is more likely mistyped than busy.
PATIENCE_SECONDS, FIRST_PATIENCE_SECONDS = 60.0, 5.0
FIRST_PAUSE, LONGEST_PAUSE, FEWEST_TRIES = 0.1, 5.0, 3
URI_DEFAULTS = {
    "s3": "allow_delayed_open=true",  # a small file in one request, not three
    "gs": "retry_limit_seconds=1",  # or the client alone would try for 15 minutes
    "gcs": "retry_limit_seconds=1",
}
# pyarrow raises OSError for all of these. Only its text tells them from a refusal.
TRANSIENT = re.compile(
    r"AWS Error (SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|NETWORK_CONNECTION"
    r"|REQUEST_TIMEOUT)|HTTP status (5\d\d|429|408)"
    r"|Status\((UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED)"
)
# Python's own table, since the system's differs from machine to machine.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".md": "text/markdown",
    ".parquet": "application/vnd.apache.parquet",
    ".tex": "text/x-tex",
}


def with_defaults(uri: str) -> str:
    default, query = URI_DEFAULTS.get(uri.partition(":")[0]), uri.partition("?")[2]
    if not default or default.partition("=")[0] in parse_qs(query):
        return uri
    return f"{uri}{'&' if query else '?'}{default}"


def content_type(name: str) -> str:
    kind = _TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind


class Retrying:
    """Repeats a whole operation. The clients retry single requests, briefly and not all of them."""

    def __init__(self) -> None:
        self._patience = FIRST_PATIENCE_SECONDS

    def __call__(self, operation: Callable[..., T], *arguments: Any) -> T:
        start, tries = time.monotonic(), 0
        while True:
            try:
                result = operation(*arguments)
            except OSError as error:
                tries += 1
                is_late = time.monotonic() - start > self._patience and tries >= FEWEST_TRIES
                if is_late or not TRANSIENT.search(str(error)):
                    error.args = tuple(
                        without_secrets(part) if isinstance(part, str) else part
                        for part in error.args
                    )
                    if error.strerror:
                        error.strerror = without_secrets(error.strerror)
                    raise
                time.sleep(random.uniform(0.5, 1) * min(FIRST_PAUSE * 2**tries, LONGEST_PAUSE))
            else:
                self._patience = PATIENCE_SECONDS
                return result
