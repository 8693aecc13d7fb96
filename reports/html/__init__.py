"""The page: its templates, and the filters that they use."""
