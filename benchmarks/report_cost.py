"""The CPU seconds that rebuilding each run's report takes, and the size of its page."""

import argparse
import os
import time

from reports.report import write_report
from reports.store.folder import RunFolder


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("runs", nargs="+", help="run folders")
    for run in arguments.parse_args().runs:
        seconds = []
        for _ in range(4):  # the least leaves out the imports, which only the first pays
            start = time.process_time()
            page = write_report(RunFolder(run))
            seconds.append(time.process_time() - start)
        print(f"{run}: {min(seconds):.2f} s, {os.path.getsize(page) / 1000:.0f} kB", flush=True)


if __name__ == "__main__":
    main()
