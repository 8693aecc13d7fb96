"""The run folder, and the statistics, figures and page that are made from it."""
