"""The page's figures, as inline SVG. Only `canvas` imports Matplotlib, and only when it draws."""
