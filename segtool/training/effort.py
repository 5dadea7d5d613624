"""How hard to fit. A few outlines that the model already finds have little to teach it."""

from typing import NamedTuple

from segtool.training.fit import Schedule
from segtool.training.map_tuning import Tuning
from segtool.training.optimiser import Descent

# For one plane, and for any number. In between, both grow with the root of that number.
FIRST_PIXELS, MOST_PIXELS = 1_500_000, 6_000_000  # of views
FIRST_STEPS, MOST_STEPS = 200, 500  # of the map network
MAP_RATE = 0.007
KEPT_FROM_PARTIAL = 0.6  # of the change to the map network, at most
MASTERED, STRANGE = 0.85, 0.7  # merits of the starting model: from next to no fit, to a full one

FIRM = Schedule(
    edges=Descent(steps=1500, rate=2e-3, decay=2.0, jitter=0.05),
    pairs=Descent(steps=1000, rate=2e-3, decay=2.0, jitter=0.1),
    background=Descent(steps=500, rate=2e-3, decay=2.0, jitter=0.15),
    rounds=2,
    edges_per_image=1000,
    pairs_per_cut=100,
)
# One plane has few samples to fit, and these steps cannot use a second core.
BRISK = FIRM._replace(edges=FIRM.edges._replace(steps=800), rounds=1)
GENTLE = FIRM._replace(
    edges=Descent(steps=600, rate=1e-3, decay=10.0, jitter=0.05),
    pairs=Descent(steps=600, rate=1e-3, decay=6.0, jitter=0.15),
    background=Descent(steps=400, rate=1e-3, decay=4.0, jitter=0.15),
)


class Effort(NamedTuple):
    schedule: Schedule
    tuning: Tuning | None
    is_slight: bool = False  # whether the regions will hardly change


def view_pixels(planes: int) -> int:
    """For each of so many planes."""
    return min(round(FIRST_PIXELS * planes**0.5), MOST_PIXELS) // planes


def effort_for(planes: int, merit: float | None, *, partial: bool, marks_ground: bool) -> Effort:
    """`merit` is the starting model's on the truth's objects, or None if it has none."""
    if merit is None:
        return Effort(GENTLE, None)
    need = min(max((MASTERED - merit) / (MASTERED - STRANGE), 0.05), 1)
    tuning = Tuning(min(round(FIRST_STEPS * planes**0.5), MOST_STEPS), MAP_RATE)
    if not partial:
        firm = FIRM if planes > 1 else BRISK
        return Effort(firm, tuning) if need > 0.5 else Effort(GENTLE, None)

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
