"""What the tests on clusters share: holding a fit in a trap, and comparing two runs."""

import io

import pandas as pd
import psutil

from reports.store.location import Location
from tests.commands import TASK
from tests.nodes import wait_until


class Traps:
    """For the estimators of tests/user_models.py."""

    def __init__(self, folder):
        self.folder, self._count = folder, 0

    def set(self, *rows):
        for size in rows:
            self._count += 1
            (self.folder / f"{size}-{self._count}").touch()

    def caught(self, count=1, has_ended=lambda: False):
        """The processes that wait in traps, once there are `count` of them."""
        wait_until(lambda: len(list(self.folder.glob("pid-*"))) == count or has_ended())
        found = [psutil.Process(int(path.name[4:])) for path in self.folder.glob("pid-*")]
        assert len(found) == count
        return found

    def release(self, pattern="pid-*"):
        for path in self.folder.glob(pattern):
            path.unlink()


def assert_same_outcome(run, reference, but=()):
    def read(place, name):
        rows = pd.read_parquet(io.BytesIO(Location(place).read(f"{name}.parquet")))
        return rows.filter(regex="^(?!.*seconds|node|gpus|device)").drop(
            columns=but, errors="ignore"
        )

    for name in ("results", "trials", "predictions", "dag_edges"):
        pd.testing.assert_frame_equal(read(run, name), read(reference, name))
    assert not read(run, "results").duplicated(TASK).any()
