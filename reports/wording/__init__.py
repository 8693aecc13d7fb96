"""The sentences of the verdict and the report, and how numbers and names are written."""
