"""Homogeneous objects of about one size: their atoms, and the order of their merges."""
