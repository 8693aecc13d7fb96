"""What a method answers under --min-accuracy, in a sentence or two."""

import math

from reports.analysis.abstaining import Abstained
from reports.wording.phrases import percent


def abstaining_sentence(method: str, given: Abstained) -> str:
    asked, found = f"an accuracy of {100 * given.min_accuracy:g}%", given.found
    if math.isnan(given.best):
        return (
            f"{method} cannot keep to {asked}: it has no out-of-fold probabilities or scores by "
            "which to tell the rows that it is sure of."
        )
    best = f"The best that can be reached is {percent(given.best)}: --min-accuracy {given.best:g}."
    if given.unreached == given.splits:
        return f"{method} cannot reach {asked} on any share of the rows, so it answers none. {best}"
    said = f"For {asked}, {method} answers {percent(found.share)} of the test rows"
    if found.share:
        said += (
            f", and {percent(found.accuracy)} of those are right (95% interval "
            f"{percent(found.low)} to {percent(found.high)})"
        )
    said += "."
    if found.accuracy < given.min_accuracy:
        said += f" That misses it by {'no ' * (not given.is_missed)}more than chance explains."
    if given.unreached:
        splits = f"{given.unreached} of the {given.splits} splits"
        said += f" On {splits} it cannot reach that accuracy, and answers none. {best}"
    return said
