"""An error in one line, as the results hold it."""

import os
import traceback

LONGEST_ERROR = 2000


def describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    )
    return f"{type(error).__name__}: {str(error).strip()[:LONGEST_ERROR]}{place}"
