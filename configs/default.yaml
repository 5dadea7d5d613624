# The best general choice: watershed atoms, merged until a fitted model finds them all distinct.
extends: ./shared/watershed.yaml
pipeline: learned
min_size: auto      # Smallest region, in pixels. auto: 20 at the working scale.
merge:
  detail: 0.5       # Towards 0: coarser. Towards 1: finer.
  model: builtin    # Or objects, deep, or a model file written by `segtool train`.
scale:
  diameter: auto    # The usual width of an object, in pixels. It fixes the working scale.
  reduce: auto      # Merge large images at a reduced size: always, never, or auto (by content).
  megapixels: 0.16  # The size to which a scene is reduced.
