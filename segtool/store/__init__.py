"""The output folder: its records and marker, what is fresh, safe writes, and finished runs."""
