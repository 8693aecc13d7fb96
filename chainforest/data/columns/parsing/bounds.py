"""The open ends of a scale, such as '<1', '>20' and '65+'."""

import math
import re
from decimal import Decimal

from chainforest.data.spelling import Number, read_number

_BOUND = re.compile(r"(?P<sign>[<>]=?|[≤≥＜＞]) ?(?P<limit>.+)|(?P<floor>.+?) ?\+")


def read_bound(text: str) -> Number | None:
    """A number just beyond the bound, by half of its last digit: 0.5 for '<1', 20.5 for '>20'.

    It depends on no other cell, so that a single new row is read as the training rows were.
    """
    found = _BOUND.fullmatch(text)
    limit = found and read_number(found["limit"] or found["floor"])
    if not found or not limit or any(map(math.isinf, filter(None, limit[:2]))):
        return None
    direction = -1 if (found["sign"] or ">")[0] in "<≤＜" else 1

    def beyond(value: float | None) -> float | None:
        if value is None:
            return None
        last_digit = min(int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent), 0)
        # A smaller step would be lost in a 32-bit float.
        return value + direction * max(10.0**last_digit / 2, abs(value) * 1e-6)

    return Number(beyond(limit.with_point), beyond(limit.with_comma), limit.unit)
