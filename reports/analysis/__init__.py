"""Metrics, decision rules, statistics and standings: data in, data out."""
