"""The entry point of `chainforest` and of `python -m chainforest`."""

import atexit
import gc
import io
import os
import sys

from chainforest.cli.commands import app
from chainforest.errors import InputError


def main() -> None:
    _allow_any_letter()
    atexit.register(gc.freeze)  # or Python ends by searching every library for garbage
    try:
        app(prog_name="chainforest")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _allow_any_letter() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Only at its start can Python change how it decodes arguments and names files.
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"}
        )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


if __name__ == "__main__":
    main()
