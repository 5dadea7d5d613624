"""95% intervals, from drawing the photographs again with replacement."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from segtool.evaluation.scores import Score
from segtool.structures.arrays import Array

type Scores = Sequence[Mapping[str, Score]]  # each photograph's, by method


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def exceeds(self, limit: float = 0) -> bool | None:
        """None if the interval holds the limit."""
        return None if self.low <= limit <= self.high else self.value > limit


def all_hold(tests: Iterable[bool | None]) -> bool | None:
    """False if any test fails, else None if any is undecided."""
    outcomes = set(tests)
    return False if False in outcomes else None if None in outcomes else True


def difference(scores: Scores, measure: str, first: str, second: str) -> Estimate:
    """The first method's pooled measure, less the second's."""
    return _estimate(np.subtract, scores, measure, first, second)


def quotient(scores: Scores, measure: str, first: str, second: str) -> Estimate:
    """The first method's pooled measure, over the second's."""
    return _estimate(np.divide, scores, measure, first, second)


def _estimate(compare: np.ufunc, scores: Scores, measure: str, *methods: str) -> Estimate:
    """Both methods get the same draws, so what makes a photograph hard for both cancels."""
    terms = [[_part_and_whole(each[method], measure) for each in scores] for method in methods]
    columns = np.concatenate(terms, axis=1).T

    def statistic(*drawn: Array, axis: int) -> Array:
        part, whole, other_part, other_whole = np.sum(drawn, axis)
        return compare(part / whole, other_part / other_whole)

    found = stats.bootstrap(tuple(columns), statistic, paired=True, method="percentile", rng=0)
    return Estimate(*map(float, (statistic(*columns, axis=-1), *found.confidence_interval)))


def _part_and_whole(score: Score, measure: str) -> tuple[float, float]:
    return score.ratios.get(measure) or (score.means[measure], 1)
