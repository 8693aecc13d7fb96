"""The report's figures. Matplotlib is imported only when one is drawn."""
