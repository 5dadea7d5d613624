"""TIFF, with OME and ImageJ metadata. Start at `reader.py`."""
