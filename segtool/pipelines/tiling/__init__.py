"""The atoms and region graph of an image that is too large to take at once."""
