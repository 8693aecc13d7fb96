"""Which part each column plays, and reading what is to be predicted."""
