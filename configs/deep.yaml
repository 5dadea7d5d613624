# Photographs, split as a person would. Slower than default; needs pip install 'segtool[deep]'.
extends: default
merge:
  model: deep
