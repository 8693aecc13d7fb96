"""Run as a script: once the driver is gone, end its local Ray and delete Ray's folder.

Ray's agents outlive a killed driver by a minute or more, and its folder stays for good.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main(folder: str, *pids: str) -> None:
    processes = []
    for pid in pids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))  # psutil guards against a reused id
    sys.stdin.read()  # returns when the driver closes the pipe or dies
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=0.5)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
