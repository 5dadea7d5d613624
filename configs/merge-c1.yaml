# Tan and Yung's criterion C1: merge the most alike until all neighbours are distinct.
extends: ./shared/watershed.yaml
pipeline: merge-c1
min_size: 50   # Smallest region, in pixels.
merge:
  t0: auto     # Share of a boundary that must be reliable, 0.5 to 1. auto: by Eq. 13.
  alpha: 1.0   # Weight of the difference in mean colour.
  lambda: 0.0  # Weight of the gradient on the boundary.
  atoms: watershed  # Or grown from single pixels: less variance inside small regions.
  sizes: any        # Or even: regions of about one size in every part that has detail.
watershed:
  radius: 5
  depth: 20
edges:
  margin: 1.4  # Lower than C2's: here one unreliable boundary keeps the whole merge going.
