"""A folder with a model and all that it needs to predict and to serve."""
