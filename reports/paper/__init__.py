"""What goes into a paper: the table of results, and the paragraph on how they were got."""
