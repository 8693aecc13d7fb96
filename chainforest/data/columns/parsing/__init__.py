"""From the cells of one column to numbers, categories or texts."""
