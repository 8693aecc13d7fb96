"""Limits on a worker, and a Ray that does not start."""

import subprocess
import sys

import pytest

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
