"""Statistics on a run's results: intervals, paired tests, ranks and the verdict."""
