import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from cluster.access import Access, connected

# Each pytest worker has one core. Set before NumPy and torch load, which read it once.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# At Ray's niceness of 15, workers starve beside the other tests.
os.environ.setdefault("RAY_worker_niceness", "0")
# For its sitecustomize.py, in every process that the tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")])
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each of pytest's workers takes a whole file, or a line of these. The files of a line share a
# costly fixture: `shared_ray` or `hostile`. A long one that started last would leave a core idle.
LONGEST_FIRST = (
    "cluster_runs",
    "page browser paper",
    "failures budget executors notebook devices device_choice stacking_pool probes"
    " fit user_metrics",
    "growing_clusters",
    "multi_class_contract",
    "docs",
    "models",
    "local_run",
    "guards",
    "multi_label_contract",
    "object_stores",
    "batched_training",
    "later_rows",
)
PLACES = {f"test_{n}.py": place for place, line in enumerate(LONGEST_FIRST) for n in line.split()}


@pytest.fixture(scope="session", autouse=True)
def no_early_start():
    """Or every test of bad input in this process would start a Ray."""
    with patch.object(Access, "start_early"):
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def plain_executor():
    """Runs do their fits in this process, with no limits on time or memory, and draw no charts.

    `pytest_runtest_protocol` arranges that test by test, so fixtures of any scope may take this.
    """


@pytest.fixture(scope="session")
def undrawn():
    """For tests of words and tables, to which charts add only time. It is arranged likewise."""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    from tests.commands import on_the_plain_executor, without_charts  # they load NumPy

    asked = set(item.fixturenames)
    if "plain_executor" in asked and "shared_ray" not in asked:
        arranged = on_the_plain_executor()
    else:
        arranged = without_charts() if asked & {"undrawn", "shared_ray"} else nullcontext()
    with arranged:
        return (yield)


@pytest.fixture(scope="session")
def shared_ray():
    """A quiet local Ray with two CPUs, which `chainforest.run` in this process then uses.

    It is for tests that are about Ray, so its runs draw no charts. Others take `plain_executor`.

    It stays up for the session, so a test of how Ray starts or ends needs a process of its own
    (see tests/commands.py). Its workers stay in the checkout's folder: give them absolute paths.
    They serve one run after another, unless a test takes `new_workers`.
    """
    with connected(None, 2):
        from tests.workers import kept_workers  # imports Ray, which most tests do not need

        with kept_workers() as kept:
            yield kept


@pytest.fixture
def new_workers(shared_ray):
    """For a test of limits on time or memory, in which a worker's earlier imports would count."""
    shared_ray.clear()  # Ray ends an actor that nothing refers to


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_ray" in item.fixturenames:
            item.add_marker("ray")
    items.sort(key=lambda item: PLACES.get(item.path.name, len(PLACES)))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class ByLine(LoadFileScheduling):
        def _split_scope(self, nodeid):
            file = super()._split_scope(nodeid)
            return str(PLACES.get(Path(file).name, file))

    return ByLine(config, log) if config.getoption("dist") == "loadfile" else None
