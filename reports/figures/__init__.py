"""The page's figures, also as files. Only `canvas` imports Matplotlib, and only when it draws."""
