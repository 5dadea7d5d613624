from unittest import mock

import pytest

from segtool.batch import names as matching
from segtool.batch.names import match_truth
from segtool.errors import UsageError


def match(folder, names, files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return [str(path.relative_to(folder)) for path in match_truth(names, folder).values()]


@pytest.mark.parametrize(
    ("names", "files"),
    [
        (["a.jpg", "b.jpg.png"], ["a.mat", "b.tif"]),
        (["a.jpg", "a.png"], ["a.jpg.png", "a.png.png"]),
        (["a.1.jpg", "a.2.jpg", "a.jpg"], ["a.1.png", "a.2.png", "a.png"]),
        (["x/a.jpg", "y/a.jpg", "a.jpg"], ["x/a.png", "y/a.png", "a.png"]),
        (["x/a.jpg", "b.jpg"], ["a.png", "val/b.png"]),
        (["IMG_1.JPG"], ["img_1.png"]),
    ],
)
def test_each_image_gets_its_own_truth(tmp_path, names, files):
    assert match(tmp_path, names, files) == files


@pytest.mark.parametrize(
    ("names", "files", "message"),
    [
        (["a.jpg", "b.jpg"], ["a.png", "._b.png", "b.txt"], "b.jpg: no truth"),
        (["x/a.jpg"], ["y/a.png"], "x/a.jpg: no truth"),
        (["a.jpg"], ["a.png", "a.mat"], "a.jpg: ambiguous truth: a.mat, a.png"),
        (["x/a.jpg", "y/a.jpg"], ["a.png"], "x/a.jpg, y/a.jpg: ambiguous"),
    ],
)
def test_missing_or_ambiguous_truth_is_named(tmp_path, names, files, message):
    with pytest.raises(UsageError, match=message):
        match(tmp_path, names, files)


def test_images_of_one_name_in_many_folders_are_not_compared_all_with_all(tmp_path):
    names = [f"site{number}/raw/image.png" for number in range(50)]
    with mock.patch.object(matching, "_rank", wraps=matching._rank) as rank:
        assert match(tmp_path, names, names) == names
    assert rank.call_count <= 2 * len(names)


@pytest.mark.parametrize("suffix", ["_mask", "_masks", "_label", "_seg", "_GT", "-labels"])
def test_a_suffixed_name_wins_over_the_picture_beside_it(tmp_path, suffix):
    assert match(tmp_path, ["w.tif"], ["w.tif", f"w{suffix}.tif"]) == [f"w{suffix}.tif"]


def test_an_image_whose_own_name_has_such_a_suffix_keeps_its_truth(tmp_path):
    files = ["face.png", "face_mask.png"]
    assert match(tmp_path, ["face.jpg", "face_mask.jpg"], files) == files
