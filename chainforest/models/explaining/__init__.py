"""Permutation importance of the user's columns, and Shapley values for one row."""


class ExplanationWarning(UserWarning):
    """Something that limits what the importances mean."""
