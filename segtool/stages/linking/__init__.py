"""Gives one thing one number through the planes of a stack: along Z, and along time."""
