"""`ensemble`: combiners that learn from what other methods said about rows they had not seen."""
