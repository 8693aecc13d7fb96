"""A model behind HTTP. Only `app.py` and `running.py` need the extra `serve`."""
