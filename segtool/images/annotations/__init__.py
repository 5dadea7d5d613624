"""Outlines and strokes drawn in other tools: one reader per format, and one way to pixels."""
