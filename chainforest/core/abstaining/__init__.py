"""Answering only the rows that are sure enough: their confidence, and where to cut it."""
