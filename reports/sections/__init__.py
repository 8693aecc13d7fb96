"""What the page says of one data set: a module for each section, which fills its table."""
