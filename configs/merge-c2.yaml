# Tan and Yung's criterion C2: as C1, but distinct neighbours never merge.
extends: ./shared/watershed.yaml
pipeline: merge-c2
min_size: 50   # Smallest region, in pixels.
merge:
  t0: auto     # Share of a boundary that must be reliable, 0.5 to 1. auto: by Eq. 13.
  alpha: 1.0   # Weight of the difference in mean colour.
  lambda: 0.0  # Weight of the gradient on the boundary.
  atoms: watershed  # Or grown from single pixels: less variance inside small regions.
  sizes: any        # Or even: regions of about one size in every part that has detail.
watershed:
  radius: 5
