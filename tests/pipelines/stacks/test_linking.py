"""Linking alone, given each plane's regions."""

import numpy as np
import pytest

from scripts.moving_scenes import fixed_camera, moving_cells
from segtool.evaluation.linked import score_linked
from segtool.pipelines.stacks.linking import with_neighbours
from segtool.pipelines.working_image import ArrayPlane, map_plane, whole
from segtool.profiles.load import load_profile
from segtool.stages.linking.nearest import nearest
from segtool.stages.linking.spans import Spans, overlaps_of, patched
from tests.pipelines.stacks.support import balls, link

FRAME = (60, 120)


def frames(*places):
    return np.array([balls(FRAME, *each) for each in places])


def test_spans_shift_cut_and_patch_as_arrays_do():
    random = np.random.default_rng(0)
    first, second = random.integers(0, 3, (2, 9, 5), np.int32).repeat(2, axis=2)
    moved = np.zeros_like(first)
    moved[2:, :-3] = first[:-2, 3:] == 1
    spans = Spans.of(first)
    masks = spans.with_labels(np.arange(3) == 1)
    masks = masks.shifted(np.array([[0, 2, -3]] * 2), (1, *first.shape))
    overlaps, pieces = overlaps_of(masks, Spans.of(second))
    assert (overlaps.label[pieces.label] == second.ravel()[pieces.start]).all()
    assert overlaps.area.tolist() == np.bincount(second[moved == 1]).tolist()
    laid_over = patched(Spans.of(second), masks.renumbered(np.array([0, 7])))
    assert (laid_over.painted(10) == np.where(moved, 7, second)).all()
    area, centre = spans.moments((1, 9, 10), 3)
    assert area.tolist() == np.bincount(first.ravel()).tolist()
    assert centre[2, 1:] == pytest.approx(np.argwhere(first == 2).mean(0))
    means = spans.means(second.astype(np.uint8), 3)
    assert means == pytest.approx([second[first == label].mean() for label in range(3)])


@pytest.mark.parametrize("count", [1, 4, 40])
def test_the_nearest_points_are_as_near_as_any_even_among_ties(count):
    points, places = np.random.default_rng(count).integers(0, 9, (2, 40, 3)).astype(float)
    distance = np.linalg.norm(places[:, None] - points, axis=2)
    found = nearest(points, places, count)
    assert all(len(set(row)) == count for row in found)
    assert (np.take_along_axis(distance, found, 1) == np.sort(distance)[:, :count]).all()


@pytest.mark.parametrize("scene", [{"count": 30}, {"speed": 8}, {"radius": 6}], ids=str)
def test_moving_touching_dividing_and_vanishing_cells_are_followed(scene):
    pictures, truth, parents = moving_cells(11, frames=20, **scene)
    linked, found_parents = link(truth, "T", pictures)
    measures = score_linked(linked, truth).measures()
    assert min(measures["link_precision"], measures["link_recall"]) >= 0.98
    true_of = {
        number: np.bincount(truth[linked == number]).argmax() for number in np.unique(linked)
    }
    assert {true_of[child]: true_of[of] for child, of in found_parents.items()} == parents


@pytest.mark.parametrize(("missed", "gap", "tracks"), [(2, 2, 1), (3, 2, 2), (3, 3, 1), (1, 0, 2)])
def test_a_track_outlives_just_so_many_missed_frames(missed, gap, tracks):
    truth = frames(*([(30, 10 + 9 * t, 6)] * (not 3 <= t < 3 + missed) for t in range(10)))
    linked, _ = link(truth, "T", gap=gap)
    assert linked.max() == tracks
    assert ((linked > 0) == (truth > 0)).all()


def test_a_jump_is_followed_only_within_the_distance():
    truth = frames([(30, 20, 5)], [(30, 60, 5)])
    assert link(truth, "T")[0].max() == 2
    assert link(truth, "T", distance=45)[0].max() == 1


def test_two_cells_that_some_frames_take_for_one_keep_their_numbers():
    truth = frames(*([(30, 20 + 2 * t, 9), (30, 37 + 2 * t, 9)] for t in range(10)))
    found = truth.copy()
    found[3:7] = found[3:7] > 0
    linked, parents = link(found, "T")
    assert (linked.max(), parents) == (2, {})
    assert score_linked(linked, truth).measures()["link_recall"] == 1


def test_a_cell_that_one_frame_cuts_in_two_has_not_divided():
    truth = frames(*([(30, 20 + 4 * t, 10)] for t in range(8)))
    found = truth.copy()
    found[3, 30:] *= 2
    linked, parents = link(found, "T")
    assert (linked == truth).all()
    assert parents == {}


def test_a_division_ends_the_mother_and_begins_two_daughters():
    daughters = ([(30, 52 - 3 * t, 7), (30, 68 + 3 * t, 7)] for t in range(4))
    linked, parents = link(frames(*[[(30, 60, 10)]] * 3, *daughters), "T")
    assert parents == {2: 1, 3: 1}
    assert [np.unique(frame)[1:].tolist() for frame in linked] == [[1]] * 3 + [[2, 3]] * 4


def test_a_cell_that_falls_apart_for_a_frame_goes_on_whichever_piece_is_found_again():
    found = frames(*[[(30, 60, 14)]] * 3, *[[(30, 70, 4)]] * 4)
    found[2] = balls(FRAME, (30, 55, 8), (30, 70, 4))
    linked, parents = link(found, "T")
    assert (linked.max(), parents) == (1, {})


def test_a_mother_that_dims_as_a_sister_appears_has_divided_but_a_bystander_has_not():
    found = frames(*[[(30, 60, 8)]] * 3, *[[(30, 60, 8), (30, 78, 7)]] * 4)
    pictures = np.where(found, 120, 20).astype(np.uint8)
    assert link(found, "T", pictures)[1] == {}
    pictures[:3][found[:3] > 0] = 220
    assert link(found, "T", pictures)[1] == {2: 1, 3: 1}


def test_an_outline_that_wavers_on_a_still_picture_stays_but_follows_a_slow_drift():
    still = np.ones((8, *FRAME), np.uint16)
    for t, plane in enumerate(still):
        plane[:, 50 + 9 * (t % 2) :] = 2
    linked, _ = link(still, "T")
    assert (linked == linked[0]).all()
    drifting = frames(*([(30, 40 + 0.2 * t, 20)] for t in range(40)))
    faint = np.where(drifting, 60, 30).astype(np.uint8)
    assert (link(drifting, "T", faint)[0][-1] == drifting[-1]).mean() > 0.995


def test_two_balls_on_top_of_each_other_are_parted_unless_the_waist_is_0():
    truth = balls((32, 30, 30), (9, 15, 15, 8), (22, 15, 15, 8))
    found = np.minimum(truth, 1)
    assert score_linked(link(found, "Z")[0][None], truth[None]).means == {"linked_f1": 1}
    assert link(found, "Z", waist=0)[0].max() == 1


def test_neighbouring_planes_overrule_one_that_merges_cuts_misses_or_invents():
    truth = balls((21, 30, 60), (10, 15, 12, 9), (10, 15, 29, 9))
    found = truth.copy()
    found[10], found[7], found[3, 5:12, 48:55] = found[10] > 0, 0, 9
    found[12, 15:, :20] *= 5
    linked, _ = link(found, "Z", np.where(truth, 200, 20).astype(np.uint8))
    assert linked.max() == 2
    assert (linked == truth).mean() > 0.99
    assert linked[7].any()


def test_planes_are_averaged_against_noise_but_not_across_a_gap_between_objects():
    settings = load_profile("default", {"input.range": "0,255"}).input

    def quiet(*planes):
        held = (ArrayPlane(plane[..., None], None, False, ()) for plane in planes)
        return with_neighbours([whole(map_plane(plane, settings)) for plane in held]).pixels

    first, gap, last = fixed_camera(np.full((90, 90), 60), 3, noise=12)
    alone = quiet(gap, gap, gap)
    assert quiet(first, gap, last).std() == pytest.approx(alone.std() * (6 / 16) ** 0.5, rel=0.1)
    disc = balls((90, 90), (45, 45, 25)).astype(np.uint8) * 100
    assert quiet(first + disc, gap, last + disc)[disc > 0].mean() == pytest.approx(60, abs=2)


def test_3d_objects_are_followed_through_time():
    places = ([(5 + t, 10, 10 + 3 * t, 4), (14 - t, 22, 30 - 3 * t, 4)] for t in range(5))
    truth = np.array([balls((20, 32, 40), *each) for each in places])
    linked, _ = link(truth, "TZ")
    assert score_linked(linked, truth).measures() == pytest.approx(
        {"linked_f1": 1, "link_precision": 1, "link_recall": 1}
    )


@pytest.mark.parametrize("axes", ["T", "Z"])
def test_planes_without_objects_link_to_nothing(axes):
    assert not link(np.zeros((3, 5, 5), np.uint16), axes)[0].any()


def test_a_swap_of_numbers_costs_two_links():
    truth = frames(*[[(30, 20, 5), (30, 60, 5)]] * 4)
    swapped = np.concatenate([truth[:2], np.array([0, 2, 1])[truth[2:]]])
    assert score_linked(swapped, truth).measures() == pytest.approx(
        {"linked_f1": 1, "link_precision": 4 / 6, "link_recall": 4 / 6}
    )
