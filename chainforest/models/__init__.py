"""Refit a method from a run, save it without pickle, and predict with it."""
