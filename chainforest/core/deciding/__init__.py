"""The parts of the decision rules, whose table is `chainforest.core.decisions`."""
