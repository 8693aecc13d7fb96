"""Judging a whole data set: its copied rows, its IDs, and what may flatter its scores."""
