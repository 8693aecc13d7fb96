"""The sentences of the verdict and the report."""
