"""The graph of work, its nodes and its executors."""
