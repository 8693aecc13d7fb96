"""Saved models on labelled rows: their scores, who is ahead, drift, and rows seen in training."""
