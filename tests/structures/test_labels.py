"""Pieces, boundaries and region graphs of label images."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segtool.structures.boundaries import find_boundaries, paint_boundaries
from segtool.structures.pieces import label_pieces
from segtool.structures.region_graph import build_region_graph, contract
from segtool.structures.union_find import renumber
from tests.reference import structures as reference
from tests.reference.inputs import SHAPES, blocks, patchy_image


@pytest.fixture(params=[(*shape, side) for shape in SHAPES for side in (1, 3, 40)], ids=str)
def ids(request):
    *shape, side = request.param
    return blocks(np.random.default_rng(request.param), shape, 4, side)


def graph_of(labels, image):
    count = int(labels.max())
    return build_region_graph(labels, count, image, find_boundaries(labels, count))


def assert_describes(graph, labels, image):
    expected = reference.region_statistics(labels, image)
    assert {name: getattr(graph, name).tolist() for name in expected} == expected


def test_pieces_are_numbered_by_their_first_pixels(ids):
    expected = reference.pieces(ids)
    first_pixels = label_pieces(ids)
    assert_array_equal(ids, expected)
    firsts = [np.argmax(expected == label) for label in range(1, expected.max() + 1)]
    assert first_pixels[1:].tolist() == firsts


def test_pieces_join_neither_at_corners_nor_round_the_end_of_a_row():
    ids = np.array([[5, 0, 7], [7, 5, 0]], np.int32)
    label_pieces(ids)
    assert ids.tolist() == [[1, 0, 2], [3, 4, 0]]


def test_boundaries_list_every_side_between_two_labels(ids):
    labels = reference.pieces(ids)
    found, expected = find_boundaries(labels, int(labels.max())), reference.boundaries(labels)
    assert list(map(tuple, found.ends.tolist())) == list(expected)
    for boundary, sides in enumerate(expected.values()):
        numbers = [
            2 * np.ravel_multi_index(pixel, labels.shape) + (other[0] > pixel[0])
            for pixel, other in map(sorted, sides)
        ]
        start, end = found.start[boundary : boundary + 2]
        assert sorted(found.sides[start:end]) == sorted(numbers)


def test_the_larger_value_is_painted_where_boundaries_meet(ids):
    labels = reference.pieces(ids)
    found = find_boundaries(labels, int(labels.max()))
    values = np.random.default_rng(0).random(len(found.ends))
    assert_array_equal(paint_boundaries(labels, found, values), reference.painted(labels, values))


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_a_region_graph_sums_over_each_region(ids, bands):
    labels, image = reference.pieces(ids), patchy_image(np.random.default_rng(0), ids.shape, bands)
    assert_describes(graph_of(labels, image), labels, image)


def test_contracting_a_graph_equals_measuring_the_merged_labels(ids):
    rng = np.random.default_rng(0)
    labels, image = reference.pieces(ids), patchy_image(rng, ids.shape)
    graph = graph_of(labels, image)
    graph = graph._replace(reliable=graph.length.copy(), gradient=np.float32(graph.length) * 2)
    merged = graph.ends[rng.random(len(graph.ends)) < 0.4]
    numbers = reference.groups(len(graph.area), merged).astype(np.int32)

    whole = contract([graph], [numbers])
    assert_array_equal(renumber(labels, numbers), numbers[labels])
    assert_describes(whole, numbers[labels], image)
    assert_array_equal(whole.reliable, whole.length)
    assert_array_equal(whole.gradient, 2 * whole.length)


def test_contracting_two_graphs_adds_what_they_share():
    image = np.array([[[10], [20], [30]]], np.uint8)
    parts = [graph_of(np.array([[1, 2, 3]], np.int32), image) for _ in range(2)]
    whole = contract(parts, [np.array([0, 1, 2, 3], np.int32), np.array([0, 2, 2, 1], np.int32)])
    assert whole.area.tolist() == [0, 2, 3, 1]
    assert whole.sums.ravel().tolist() == [0, 40, 50, 30]
    assert (whole.ends.tolist(), whole.length.tolist()) == ([[1, 2], [2, 3]], [2, 1])
