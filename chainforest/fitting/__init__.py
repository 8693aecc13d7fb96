"""`fit`: from rows straight to a model, on the graph of a run."""
