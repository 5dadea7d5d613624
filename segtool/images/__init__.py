"""Decode a file into pixels, a mask and metadata. Start at `read.py`."""
