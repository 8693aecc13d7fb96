"""For a paper: the table of results, and the paragraph that describes the protocol."""
