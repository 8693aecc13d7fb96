"""A default run's time, beside that of another checkout on the same libraries.

python benchmarks/default_run.py OTHER_CHECKOUT bank-additional.csv --target y --drop duration
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Usage, watched


def default_run(checkout: Path, arguments: list[str]) -> Usage:
    with tempfile.TemporaryDirectory() as work:
        command = [sys.executable, "-m", "chainforest", "run", *arguments]
        env = {**os.environ, "PYTHONPATH": str(checkout.resolve())}
        return watched(*command, cwd=work, env=env, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    other, file, *flags = sys.argv[1:]
    arguments = [os.path.abspath(file), *flags]
    theirs, ours = (default_run(c, arguments) for c in (Path(other), Path(__file__).parents[1]))
    print(f"{other}: {theirs}\nThis checkout: {ours}\n{ours.seconds / theirs.seconds:.2f} times")
