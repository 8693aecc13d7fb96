"""The report's tables, a module for each subject. `files` exports them."""
