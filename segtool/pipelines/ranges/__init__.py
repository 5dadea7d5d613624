"""From a file's own values to 8 bits: which bands, which pixels, and by what curve."""
