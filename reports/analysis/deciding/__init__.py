"""The parts of the decision rules, whose table is `reports.analysis.decisions`."""
