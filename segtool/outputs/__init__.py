"""One writer per output kind, each into a buffer or a new file. Start at `render.py`."""
