"""Pool workers that outlive a run, since their imports cost more than a test's fits."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from cluster.pool import Pool, PoolWorker


@contextmanager
def kept_workers():
    """Each pool in this process leaves its idle CPU workers to the next. Gives the list of them."""
    kept, configure, close = [], PoolWorker.options, Pool.close

    def kept_or_new(**options):
        if kept and not options["num_gpus"]:
            return SimpleNamespace(
                remote=lambda hides: configure(**options).remote(hides) if hides else kept.pop()
            )
        return configure(**options)

    def keep_and_close(pool):
        for actor in pool._idle.pop(pool.cpu, []):
            del pool._roles[actor]
            kept.append(actor)
        close(pool)

    with (
        patch.object(PoolWorker, "options", kept_or_new),
        patch.object(Pool, "close", keep_and_close),
    ):
        try:
            yield kept
        finally:
            kept.clear()
