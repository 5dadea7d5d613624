"""The name of each feature, in the order in which the kernels write them. Loads no kernel.

A model file lists the names that its weights belong to. So a feature may be added anywhere, but
one whose value changes needs a new name. tests/reference/features.py defines each in plain NumPy.
"""


def _each(prefixes: str, names: str) -> list[str]:
    return [f"{prefix}.{name}" for prefix in prefixes.split() for name in names.split()]


_EDGE_ITSELF = """length straightness normal_y gradient prominence reliable lightness_step lightness
    valley ridge"""
_ATOMS = """least_area most_area largest_band_gap lightness_gap red_green_gap red_green_sum
    yellow_blue_gap yellow_blue_sum grain_gap least_grain gradient_gap least_gradient
    chroma_gradient_gap distance"""
_LEVEL = """lightness_step red_green_step yellow_blue_step grain_step gradient_step
    chroma_gradient_step upright_step diagonal_step grain least_grain gradient least_gradient
    chroma_gradient least_chroma_gradient alignment side_alignment obliqueness ridge valley
    least_agreement most_agreement disagreement continued_grain_step tint_step"""
_EDGE_MAPS = """boundary not_boundary midpoint_boundary parting depth radius scene least_object
    most_object least_boundary most_boundary least_depth most_depth"""
_ATOM_MAPS = """least_object object_gap least_boundary boundary_gap least_ground ground_gap
    centres_apart"""

_REGION = """area shared_outline outline on_frame ellipse_excess elongation other_strength
    inner_strength atom_outline lightness red_green yellow_blue lightness_variance chroma_variance
    grain gradient gradient_squared chroma_gradient orientation brighter_than_image
    darker_than_image chroma_from_image"""
_UNION = "ellipse_excess elongation across down raggedness"
_DIFFERENCE = """largest_band lighter darker lightness_snr chroma_snr red_green red_green_tint
    yellow_blue yellow_blue_tint grain gradient chroma_gradient orientation"""
_HISTOGRAMS = "lightness red_green yellow_blue gradient orientation"
_BOUNDARY = """length reliable gradient strength weakness strength_squared strength_variance
    log_odds prominence level lightness_step chroma_step coarse_step texture_step valley ridge
    darker_than_small lighter_than_small darker_than_large lighter_than_large"""
_IMAGE = """strength lightness_variance chroma_variance grain gradient gradient_squared
    chroma_gradient lightness orientation"""
_WHOLENESS = "expected_area_share off_centre"
_REGION_MAPS = f"{_WHOLENESS} object not_object ground not_ground boundary depth"

FORMAT_1_EDGE_FEATURES = (
    *_each("edge", _EDGE_ITSELF),
    *_each("atoms", _ATOMS),
    *_each("level1 level2 level3 level4", _LEVEL),
)
FORMAT_1_PAIR_FEATURES = (
    *_each("small large", _REGION),
    *_each("union", _UNION),
    *_each("difference", _DIFFERENCE),
    *_each("histogram", _HISTOGRAMS),
    *_each("boundary", _BOUNDARY),
    *_each("image", _IMAGE),
)

EDGE_FEATURES = (
    *FORMAT_1_EDGE_FEATURES,
    *_each("edge.map", _EDGE_MAPS),
    *_each("atoms.map", _ATOM_MAPS),
)
PAIR_FEATURES = (
    *FORMAT_1_PAIR_FEATURES,
    *_each("small.map large.map", _REGION_MAPS),
    *_each("union.map", _WHOLENESS),
    *_each("difference.map", "centres_apart object ground radius"),
    *_each("boundary.map", "boundary not_boundary object depth parting"),
    *_each("image.map", "scene not_scene"),
)
BACKGROUND_FEATURES = (
    *_each("region", "area on_frame frame_share periphery raggedness ellipse_excess elongation"),
    *_each("region", "outline_strength inner_strength gradient"),
    *_each("region.map", f"{_REGION_MAPS} scene"),
    *_each("outline.map", "boundary object"),
    *_each("neighbours", "object area_ratio lightness_snr chroma_gap gradient_ratio"),
    *_each("typical", "area_ratio lightness_gap chroma_gap gradient_ratio objects"),
    *_each("ground", "lightness_gap chroma_gap gradient_ratio"),
    *_each("image.map", "scene not_scene"),
)
_CENSUS = "taken sureness octave0 octave1 octave2 octave3 octave4 octave5 octave6"
SCALE_FEATURES = (
    *_each("census", "most finer finer_doubtful coarser doublings"),
    *_each("census-2 census-1 census+0 census+1 census+2", _CENSUS),
)

# A graph with patch cues has further features. Its regions sum KEPT_AXES principal axes of each of
# the pretrained network's PATCH_LAYERS. The pair network sees SHOWN_AXES of the last layer singly.
PATCH_LAYERS, KEPT_AXES, SHOWN_AXES = (3, 6, 9, 12), 32, 8
_LAYERS = " ".join(f"layer{layer}" for layer in PATCH_LAYERS)
_PATCH_REGION = "purity spread from_image extent share_of_extent inner_line other_line"
_PATCH_LINES = "line line_squared any_line line_odds any_line_odds nearby_line embedding_slope"
PATCH_PAIR_FEATURES = (
    *PAIR_FEATURES,
    *_each("small.patch large.patch", _PATCH_REGION),
    *_each(f"embedding {_LAYERS}", "distance snr pixel_distance turn"),
    *_each("boundary.patch", f"{_PATCH_LINES} no_line no_any_line"),
    *_each("image.patch", "spread line"),
    *_each(" ".join(f"axis{axis}" for axis in range(SHOWN_AXES)), "small large gap"),
)
PATCH_BACKGROUND_FEATURES = (
    *BACKGROUND_FEATURES,
    *_each(_LAYERS, " ".join(f"axis{axis}" for axis in range(KEPT_AXES))),
)
