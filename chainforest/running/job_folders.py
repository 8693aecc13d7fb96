"""In a Ray job, a relative `--out` lands where its owner does not expect it."""

import os
from collections.abc import Iterator

from chainforest.errors import InputError
from cluster.session import inside_job, is_temporary_in_job
from reports.store.location import Location

REMEDY = "Give --out a URI such as s3://, or an absolute path on a disk that lasts."


def job_warnings(out: str, location: Location) -> Iterator[str]:
    """Raises for a folder that is sure to be lost."""
    if not (location.local and inside_job()):
        return
    if is_temporary_in_job(location.local):
        raise InputError(
            f"{location.shown} is inside Ray's temporary copy of the working folder, which is "
            f"deleted after the job. {REMEDY}"
        )
    if "://" not in out and not os.path.isabs(out):
        yield (
            f"this job writes to {location.shown} on the disk of the node that runs it, which is "
            f"lost with that node. {REMEDY}"
        )
