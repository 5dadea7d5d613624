# Remote sensing: many homogeneous objects of a chosen mean size, from all bands.
extends: merge-c1
region_size: 1000  # Mean object size, in pixels.
min_size: 10       # Smallest region, in pixels.
merge:
  atoms: grown
  sizes: even
edges:
  margin: 1.85  # Only for `--save edges`: `region_size` sets the stop.
