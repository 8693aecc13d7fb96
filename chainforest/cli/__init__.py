"""The commands, their flags, and all that they print."""
