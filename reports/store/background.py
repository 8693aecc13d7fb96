"""Write files in threads, so that the caller does not wait for a disk or a network."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from reports.store.location import Location

THREADS = 32
MOST_WAITING, MOST_WAITING_BYTES = 8 * THREADS, 2**28  # which is all that a kill can lose
MOST_REMEMBERED_BYTES = 2**27


class BackgroundWriter:
    """A write that fails raises at the next `write` or `flush`.

    `recall` gives what is not yet written. On an object store it also gives what was written, up
    to a limit, since the run's tables are gathered from those files.
    """

    def __init__(self, location: Location) -> None:
        self.location, self._threads = location, ThreadPoolExecutor(THREADS)
        self._changed = threading.Condition()
        self._waiting: dict[str, bytes] = {}
        self._written: dict[str, bytes] = {}
        self._room = 0 if location.local else MOST_REMEMBERED_BYTES
        self._error: Exception | None = None

    def write(self, name: str, content: bytes) -> None:
        def has_room() -> bool:
            is_full = sum(map(len, self._waiting.values())) >= MOST_WAITING_BYTES
            return not (is_full or len(self._waiting) >= MOST_WAITING or name in self._waiting)

        with self._changed:
            self._wait_for(has_room)
            self._room += len(self._written.pop(name, b""))
            self._threads.submit(self._write, name, content)
            self._waiting[name] = content

    def recall(self, name: str) -> bytes | None:
        with self._changed:
            return self._waiting.get(name) or self._written.get(name)

    def flush(self) -> None:
        with self._changed:
            self._wait_for(lambda: not self._waiting)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=self._error is not None)
        self.flush()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: self._error or condition())
        if self._error:
            raise self._error

    def _write(self, name: str, content: bytes) -> None:
        try:
            self.location.write(name, content)
        except Exception as error:
            self._error = self._error or error
        with self._changed:
            self._waiting.pop(name, None)
            if len(content) <= self._room:
                self._written[name], self._room = content, self._room - len(content)
            self._changed.notify_all()
