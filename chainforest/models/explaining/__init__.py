"""Permutation importance: how much a model's answers depend on each of the user's columns."""


class ExplanationWarning(UserWarning):
    """Something that limits what the importances mean."""
