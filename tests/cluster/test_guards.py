"""Limits on a worker, and a Ray that does not start."""

import subprocess
import sys

import pytest

from tests import stores
from tests.commands import environment

LIMITED = """
import subprocess, sys, psutil
from cluster.attempts import Limits, _enforced, _LimitExceeded
greedy = "import time; held = b'x' * 3 * 10**8; time.sleep(20)"
child = subprocess.Popen([sys.executable, "-c", greedy])
try:
    with _enforced(Limits(memory_gb=psutil.Process().memory_info().rss / 1e9 + 0.2)), child:
        child.wait()
except _LimitExceeded as error:
    print(error, child.wait())
"""

SLOW_START = """
from ray._private import node
from chainforest.__main__ import main

def never(*_, **__):
    raise Exception("The current node timed out during startup.")

node.Node.start_ray_processes = never
main()
"""

WATCHED_ENVIRONMENT = """
import os, sys, threading, chainforest

def watch(event, arguments):
    if event == "os.unsetenv" or (event == "os.putenv" and arguments[0] not in os.environb):
        if any("keep_renewing" in thread.name for thread in threading.enumerate()):
            print(event, arguments[0])

sys.addaudithook(watch)
tree = {"method": "sklearn.tree:DecisionTreeClassifier", "space": {"max_depth": [2, 3]}}
run = chainforest.run("digits", sys.argv[1], methods=[tree], holdout=0.5, trials=2, workers=1)
print(len(run.trials), [name for name in os.environ if name.startswith(("TUNE_", "RAY_AUTH_T"))])
"""

STOPPED_LATE = """
import os, signal, time
from ray._private.node import Node
from cluster.access import connected
from cluster.session import terminate_as_ctrl_c

def stop():
    try:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(5)
    except KeyboardInterrupt:
        print("caught", flush=True)

end = Node.kill_all_processes
with terminate_as_ctrl_c():
    with connected(None, 1):
        Node.kill_all_processes = lambda *given, **named: (stop(), end(*given, **named))
    Node.kill_all_processes = end
    stop()
"""


def python(program, *arguments, cwd=None):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment(), text=True, capture_output=True)


def test_the_memory_limit_counts_child_processes_and_ends_them():
    said = python(LIMITED).stdout
    assert said.startswith("ran out of memory")
    assert said.split()[-1] == "-9"


@pytest.mark.ray
def test_a_ray_that_does_not_start_gives_a_message(tmp_path):
    done = python(SLOW_START, "run", "digits", "--methods", "majority", cwd=tmp_path)
    assert done.returncode == 2
    assert "Error: Ray did not start on this machine: The current node timed out" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.ray
def test_no_variable_comes_or_goes_while_an_object_store_is_held(tmp_path):
    with stores.s3() as store:
        done = python(WATCHED_ENVIRONMENT, store.uri, cwd=tmp_path)
    assert done.stdout == "2 []\n", done.stderr


@pytest.mark.ray
def test_sigterm_is_caught_while_ray_ends_and_afterwards():
    done = python(STOPPED_LATE)
    assert (done.returncode, done.stdout.split()) == (0, ["caught"] * 2), done.stderr
