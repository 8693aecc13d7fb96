"""The report: its wording, figures, templates and exported tables."""
