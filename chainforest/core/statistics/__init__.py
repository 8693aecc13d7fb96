"""Intervals and paired tests, for a run's report and for saved models alike."""
