"""Features made from a table's columns and its training labels."""
