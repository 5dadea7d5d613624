"""Scores in a form that can be pooled over planes and images."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

# Every measure in the order of tables: 1 if higher is better, -1 if lower is, 0 if neither.
DIRECTIONS = {
    "regions": 0,
    "covering": 1,
    "pri": 1,
    "vi": -1,
    "boundary_precision": 1,
    "boundary_recall": 1,
    "boundary_f": 1,
    "object_f1": 1,
    "object_iou": 1,
    "counted_f1": 1,
    "class_accuracy": 1,
    "pixel_error": -1,
    "distance_error": -1,
    "uniformity": -1,
    "contrast": 1,
    "linked_f1": 1,
    "link_precision": 1,
    "link_recall": 1,
}
# Those that punish too many regions as well as too few, so that their best is worth having.
CHOOSING_MEASURES = ("covering", "pri", "vi", "boundary_f", "object_f1", "class_accuracy")
PARTIAL_MEASURES = ("object_f1", "class_accuracy")  # those of them that partial truth gives


class Score(Struct, frozen=True):
    """`means` are averaged over images. `ratios` are (part, whole), each summed over images."""

    means: dict[str, float]
    ratios: dict[str, tuple[float, float]]

    def __or__(self, other: Score) -> Score:
        """The measures of both, for one image."""
        return Score(self.means | other.means, self.ratios | other.ratios)

    def measures(self) -> dict[str, float]:
        """The value of each measure that was taken, in the order of tables."""
        # With no boundary to find, or none drawn, nothing was missed or wrong.
        values = {
            name: part / whole if whole else 1.0 for name, (part, whole) in self.ratios.items()
        }
        if "boundary_recall" in values:
            precision, recall = values["boundary_precision"], values["boundary_recall"]
            values["boundary_f"] = 2 * precision * recall / ((precision + recall) or 1)
        values |= self.means
        return {name: values[name] for name in DIRECTIONS if name in values} | values


def pool(scores: Iterable[Score]) -> Score:
    """One score for many images, or for the planes of one."""
    means, ratios = defaultdict(list), defaultdict(list)
    for score in scores:
        for name, value in score.means.items():
            means[name].append(value)
        for name, ratio in score.ratios.items():
            ratios[name].append(ratio)
    return Score(
        {name: fmean(values) for name, values in means.items()},
        {
            name: (sum(part for part, _ in pairs), sum(whole for _, whole in pairs))
            for name, pairs in ratios.items()
        },
    )


def best_index(scores: Sequence[Score], measure: str) -> int:
    """Which score is best by one measure. Ties go to the first."""
    direction = DIRECTIONS[measure]
    merits = [direction * score.measures().get(measure, -direction * math.inf) for score in scores]
    return merits.index(max(merits))


def table_rows(rows: Sequence[Mapping[str, object]]) -> list[list[object]]:
    """A header, then each row's cells. A measure that a row lacks is None."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [[*columns], *([row.get(column) for column in columns] for row in rows)]
