# Counting and measuring cells, particles, seeds, colonies and grains. Its model is free to use.
extends: default
merge:
  model: objects
