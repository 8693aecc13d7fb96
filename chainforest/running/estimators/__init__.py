"""A method as an experiment configures it, and the key of its content."""
