"""Fits the built-in models. See docs/training.md."""
