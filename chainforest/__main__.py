"""The entry point of `chainforest` and of `python -m chainforest`."""

import sys

from chainforest.cli import app
from chainforest.errors import InputError


def main() -> None:
    try:
        app(prog_name="chainforest")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
