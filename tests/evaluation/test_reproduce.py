import numpy as np
import pytest

from scripts.reproduce.intervals import all_hold, difference, quotient
from scripts.reproduce.page import fill_in
from scripts.reproduce.stop_rules import corner, last_dip, nearest_to_ideal
from segtool.evaluation.scores import Score


def test_a_corner_is_the_last_point_before_the_rise():
    assert corner(np.arange(6), np.array([1, 1, 2, 2, 50, 100])) == 3


def test_only_a_clear_dip_counts_and_its_merge_is_made():
    assert last_dip(np.array([10, 5, 20, 19.5, 40])) == 2


def test_the_ideal_partition_has_little_error_and_a_costly_next_merge():
    assert nearest_to_ideal(np.array([10, 11, 12, 112.0]), np.array([1, 1, 100, 90.0])) == 2


def test_only_the_marked_place_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("a <!--x-->old<!--/--> b <!--y-->kept<!--/-->")
    fill_in(page, {"x": r"new \1"})
    assert page.read_text() == r"a <!--x-->new \1<!--/--> b <!--y-->kept<!--/-->"
    with pytest.raises(LookupError):
        fill_in(page, {"z": ""})


def test_an_interval_is_that_of_the_paired_differences():
    rng = np.random.default_rng(0)
    hardness, gaps = rng.normal(0, 50, 400), rng.normal(1, 2, 400)
    scores = [
        {"a": Score({"vi": shared + gap}, {}), "b": Score({"vi": shared}, {})}
        for shared, gap in zip(hardness, gaps, strict=True)
    ]
    lead, reach = difference(scores, "vi", "a", "b"), 1.96 * gaps.std() / np.sqrt(400)
    assert lead == pytest.approx(gaps.mean() + np.array([0, -reach, reach]), abs=0.01)
    assert [lead.exceeds(limit) for limit in (0, 1, 2)] == [True, None, False]


def test_a_ratio_is_pooled_and_not_averaged():
    scores = [
        {"a": Score({}, {"covering": ratio}), "b": Score({}, {"covering": (1, 2)})}
        for ratio in ((1, 1), (0, 9))
    ]
    assert quotient(scores, "covering", "a", "b").value == pytest.approx(0.1 / 0.5)


def test_a_claim_fails_if_any_part_does_and_is_otherwise_as_sure_as_its_least_sure():
    assert [all_hold([True, *rest]) for rest in ([], [None], [None, False])] == [True, None, False]
