"""The page's Jinja templates and style sheet. A package, so that they ship as its data."""
