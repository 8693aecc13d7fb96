"""An object store's client reads the environment in threads, for as long as a run holds it."""

from contextlib import AbstractContextManager, nullcontext

from chainforest.drawing.styling import styled
from cluster.access import Access
from cluster.environment import variables
from reports.store.location import Location
from tuning.settings import SETTINGS


def steady_environment(location: Location, access: Access) -> AbstractContextManager[None]:
    """Within it, a run neither adds a variable nor removes one."""
    if location.local:
        return nullcontext()
    with styled("", {}):  # Matplotlib's first import has variables of its own
        return variables(SETTINGS | access.variables())
