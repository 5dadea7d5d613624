"""The region table: each region's shape and values. Start at `table.py`."""
