"""The entry point of `chainforest` and of `python -m chainforest`."""

import atexit
import gc
import io
import os
import sys

from chainforest.cli.commands import app
from chainforest.errors import InputError
from chainforest.shadowing import is_bundle

BUNDLED_COMMANDS = ("predict", "serve")


def main() -> None:
    _allow_any_letter()
    atexit.register(gc.freeze)  # or Python ends by searching every library for garbage
    try:
        if is_bundle():
            _keep_bundled_commands()
        app(prog_name="chainforest")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _keep_bundled_commands() -> None:
    commands = {c.name or c.callback.__name__: c for c in app.registered_commands if c.callback}
    if sys.argv[1:] and (asked := sys.argv[1]) in commands and asked not in BUNDLED_COMMANDS:
        raise InputError(
            f"This is a bundle, which has only {' and '.join(BUNDLED_COMMANDS)}. For {asked}, "
            "install chainforest, and run it from another folder."
        )
    app.registered_commands = [commands[name] for name in BUNDLED_COMMANDS]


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
