"""How hard to fit. A few outlines that the model already finds have little to teach it."""

from typing import NamedTuple

from segtool.training.fit import Schedule
from segtool.training.map_tuning import Tuning
from segtool.training.optimiser import Descent

# FIRST is for one plane. It grows with the square root of the number of planes, up to MOST.
FIRST_PIXELS, MOST_PIXELS = 1_500_000, 6_000_000  # of views
FIRST_STEPS, MOST_STEPS = 200, 500  # of the map network
MAP_RATE = 0.007
KEPT_FROM_PARTIAL = 0.8  # of the change to the map network, at most
KEPT_FROM_LINES = 0.4  # lines are drawn roughly, and a full fit would learn where they stray
# The starting model gets next to no fit at a merit of MASTERED, and a full one at STRANGE or less.
MASTERED, STRANGE = 0.85, 0.7

FIRM = Schedule(
    edges=Descent(steps=1500, rate=2e-3, decay=2.0, jitter=0.05),
    pairs=Descent(steps=1000, rate=2e-3, decay=2.0, jitter=0.1),
    background=Descent(steps=500, rate=2e-3, decay=2.0, jitter=0.15),
    rounds=2,
    edges_per_image=1000,
    pairs_per_cut=100,
)
# For one plane, which has few samples. Descent runs on one core, so fewer steps save the most time.
BRISK = FIRM._replace(edges=FIRM.edges._replace(steps=800), rounds=1)
GENTLE = FIRM._replace(
    edges=Descent(steps=600, rate=1e-3, decay=10.0, jitter=0.05),
    pairs=Descent(steps=600, rate=1e-3, decay=6.0, jitter=0.15),
    background=Descent(steps=400, rate=1e-3, decay=4.0, jitter=0.15),
)


class Effort(NamedTuple):
    """How to fit the small networks, and how to tune the map network, if at all."""

    schedule: Schedule
    tuning: Tuning | None
    is_slight: bool = False  # whether the regions will hardly change


def view_pixels(planes: int) -> int:
    """How many pixels of views to take from each plane, when so many are fitted."""
    return min(round(FIRST_PIXELS * planes**0.5), MOST_PIXELS) // planes


def effort_for(
    planes: int, merit: float | None, *, partial: bool, marks_ground: bool, has_lines: bool
) -> Effort:
    """The worse the starting model does, and the more the truth can be trusted, the harder the fit.

    Args:
        planes: How many are fitted.
        merit: The starting model's on the truth's objects, from 0 to 1. None if it has no objects.
        partial: Whether what is not drawn is unknown.
        marks_ground: Whether any shape is named `background`.
        has_lines: Whether the truth is boundary lines, with no other background.
    """
    if merit is None:
        return Effort(GENTLE, None)
    need = min(max((MASTERED - merit) / (MASTERED - STRANGE), 0.05), 1)
    tuning = Tuning(min(round(FIRST_STEPS * planes**0.5), MOST_STEPS), MAP_RATE)
    if not partial:
        if need <= 0.5:
            return Effort(GENTLE, None)
        if has_lines:
            return Effort(GENTLE, tuning._replace(kept=KEPT_FROM_LINES))
        return Effort(FIRM if planes > 1 else BRISK, tuning)

    def eased(descent: Descent) -> Descent:
        return descent._replace(rate=descent.rate * need**2)

    schedule = GENTLE._replace(
        edges=eased(GENTLE.edges),
        pairs=eased(GENTLE.pairs),
        background=GENTLE.background if marks_ground else eased(GENTLE.background),
        rounds=1,
        background_rounds=1 if marks_ground else 3,
    )
    tuning = tuning._replace(kept=need * KEPT_FROM_PARTIAL)
    return Effort(schedule, tuning if need > 0.5 else None, is_slight=need <= 0.5)
