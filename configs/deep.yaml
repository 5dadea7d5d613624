# Photographs, split as a person would. Slower than default; needs the extra deep.
extends: default
merge:
  model: deep
