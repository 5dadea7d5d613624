"""The cues that each boundary sums along its edges, by column."""

import numpy as np

from segtool.structures.arrays import Floats

# Columns of the boundary cues, each a sum over pixel sides. STRENGTH is the edge network's
# probability, and LEVEL_SIDES counts horizontal sides. A region's outline sums the first
# OUTLINE_CUES.
(
    SIDES,
    STRENGTH,
    STRENGTH_SQUARED,
    LOG_ODDS,
    PROMINENCE,
    EDGE_LIGHTNESS,
    LEVEL_SIDES,
    LIGHTNESS_STEP,
    CHROMA_STEP,
    COARSE_STEP,
    TEXTURE_STEP,
    VALLEY,
    MAP_BOUNDARY,
    MAP_OBJECT,
    MAP_DEPTH,
    MAP_PARTING,
) = range(16)
BOUNDARY_CUES, OUTLINE_CUES = 16, 2


def with_strength(cues: Floats, log_odds: Floats) -> Floats:
    """Fill in the cues that come from the edge network."""
    log_odds = log_odds.clip(-8, 8)
    cues[:, LOG_ODDS] = log_odds
    cues[:, STRENGTH] = 1 / (1 + np.exp(-log_odds))
    cues[:, STRENGTH_SQUARED] = cues[:, STRENGTH] ** 2
    return cues
