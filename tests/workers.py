"""Pool workers that outlive a run, since their imports cost more than a test's fits."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from cluster.pool import Pool, PoolWorker


@contextmanager
def kept_workers():
    """Each pool in this process leaves its idle CPU workers to the next. Gives the list of them."""
    kept, configure, leave = [], PoolWorker.options, Pool.__aexit__

    def kept_or_new(**options):
        if options["num_gpus"]:
            return configure(**options)
        if kept:
            return SimpleNamespace(remote=kept.pop)
        return configure(**options, num_cpus=0)  # or, once kept, it would leave Tune no CPU

    async def keep_and_leave(pool, *error):
        for actor in pool._idle.pop(pool.cpu, []):
            del pool._roles[actor]
            kept.append(actor)
        await leave(pool, *error)

    with (
        patch.object(PoolWorker, "options", kept_or_new),
        patch.object(Pool, "__aexit__", keep_and_leave),
    ):
        try:
            yield kept
        finally:
            kept.clear()
