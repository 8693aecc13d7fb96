"""Plan a run's tasks, drive them on Ray, and store what comes back."""
