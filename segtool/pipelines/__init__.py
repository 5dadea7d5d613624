"""Pixels and a profile in, a segmentation out. Importing this module loads no kernel."""

# Raise this whenever the same input and settings may give other labels: runs then redo them.
ALGORITHM_VERSION = 2
