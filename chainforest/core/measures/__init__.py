"""Metrics with parameters: the costs of mistakes, and a user's own function."""
