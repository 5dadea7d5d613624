regions: null        # Cut at exactly this many regions. null: the method decides.
region_size: null    # Or cut where the mean region has this many pixels.
input:
  bands: all           # Or a list such as [4, 3, 2], counted from 1, or of names.
  range: auto          # Or [low, high] in the file's own units, mapped to 0..255.
  max_megapixels: 250  # Larger images are streamed, or refused from their header.
  nodata: null         # A value that is no data, beyond what the file says.
  alpha: auto          # Or mask, or band: what a band that is tagged as alpha is.
  layers: auto         # Or planes, bands or colours: what an ambiguous file's layers are.
  planes: all          # Or START:STOP:STEP, from 0: which frames or planes to take.
  axes: auto           # Or t, z, tz or zt: whether a stack's planes are time or depth.
link:
  gap: 2               # A track outlives this many frames in which it is missed.
  distance: auto       # Or how far a track may stray in a frame, in pixels. auto: two diameters.
  waist: 0.88          # Towards 1: part more 3D objects where they narrow or dim. 0: part none.
polygons:
  simplify: 0          # How far an outline may move, in pixels. 0: follow the pixels exactly.
