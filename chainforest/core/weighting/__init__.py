"""The rows' weights: sums by them, and how they reach an estimator or a forest's trees."""
