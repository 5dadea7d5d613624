"""Model files: their features go by name, and those of format 1 still give their labels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segtool import segment
from segtool.errors import ProfileError
from segtool.pipelines.model import load_model
from segtool.profiles.models import builtin_models
from tests.conftest import ROOT

# segtool 0.1's own model, and the labels that 0.1 gave with it.
FORMAT_1 = ROOT / "tests/stored/format-1"


def test_a_model_of_format_1_gives_the_labels_that_it_gave():
    stored = np.load(FORMAT_1 / "labels.npz")
    result = segment(stored["image"], overrides={"merge.model": FORMAT_1 / "model.npz"})
    assert_array_equal(result.labels, stored["labels"])
    assert 0 < result.object_count <= result.regions


def saved(path, change):
    arrays = dict(np.load(builtin_models()["objects"]))
    np.savez(path, **arrays | change(arrays))
    return str(path)


def test_the_order_of_a_files_features_does_not_matter(tmp_path):
    def reverse(arrays):
        *weights, biases = arrays["pairs_first"]
        return {
            "pairs_first": [*weights[::-1], biases],
            "pairs_features": arrays["pairs_features"][::-1],
        }

    model = load_model(saved(tmp_path / "reversed.npz", reverse))
    assert_array_equal(model.pairs.first, load_model("objects").pairs.first)


def test_a_feature_that_is_not_known_asks_for_an_upgrade(tmp_path):
    path = saved(
        tmp_path / "m.npz", lambda old: {"edges_features": ["new", *old["edges_features"][1:]]}
    )
    with pytest.raises(ProfileError, match="newer segtool"):
        load_model(path)


def test_a_map_layer_of_another_shape_is_refused(tmp_path):
    with pytest.raises(ProfileError, match="not a whole model"):
        load_model(saved(tmp_path / "m.npz", lambda old: {"maps_3": old["maps_3"][1:]}))
