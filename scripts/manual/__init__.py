"""Makes the example files, printed output and pictures of the manual."""
