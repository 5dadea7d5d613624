"""Cues from the patch features of a pretrained network. Nothing here imports that network."""
