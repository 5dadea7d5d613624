"""The planes of a stack or clip, segmented alike and linked. Start at `stream.py`."""
