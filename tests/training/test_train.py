"""`segtool train`, as a user runs it."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from segtool import segment
from segtool.cli import main
from segtool.pipelines.model import load_model, model_bytes
from segtool.profiles.load import load_profile
from tests.pipelines.support import assert_finds


def ringed_discs(seed):
    """Discs with a bright core. The truth keeps each whole, which the built-in model does not."""
    rng, truth, image = (
        np.random.default_rng(seed),
        np.zeros((128, 128), np.uint8),
        np.full((128, 128), 30.0),
    )
    for label, centre in enumerate([(32, 32), (96, 32), (32, 96), (96, 96)], 1):
        centre = tuple(int(at) for at in centre + rng.integers(-5, 6, 2))
        cv2.circle(truth, centre, 22, label, -1)
        cv2.circle(cv2.circle(image, centre, 22, 120, -1), centre, 10, 230, -1)
    return np.uint8(rng.normal(image, 3).clip(0, 255)), truth


@pytest.fixture(autouse=True)
def labelled(tmp_path, monkeypatch, few_views):
    monkeypatch.chdir(tmp_path)
    Path("images/truth").mkdir(parents=True)
    for seed in range(5):
        for folder, pixels in zip(("images", "images/truth"), ringed_discs(seed), strict=True):
            cv2.imwrite(f"{folder}/{seed}.png", pixels)


def train(*arguments, status=0, images="images", truth="images/truth"):
    command = ["train", images, "--truth", truth, "-o", "model", *arguments]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_profile_follows_the_users_truth_wherever_its_folder_goes():
    report = json.loads(train("--json").stdout)
    assert len(report["held_out"]) == 1
    assert sorted(report["held_out"] + report["fitted"]) == [f"{seed}.png" for seed in range(5)]
    assert report["after"]["object_f1"] > report["before"]["object_f1"]
    assert sorted(path.name for path in Path("model").iterdir()) == ["model.npz", "profile.yaml"]

    image, truth = ringed_discs(99)
    assert segment(image).regions > 5
    assert_finds(segment(image, shutil.move("model", "moved") + "/profile.yaml").labels, truth + 1)


def test_tuned_maps_leave_the_choice_of_the_scale_as_it_was():
    start = json.loads(train("--json").stdout)["start"]
    assert not np.array_equal(load_model("model/model.npz").maps[0], load_model(start).maps[0])
    assert_array_equal(load_model("model/model.npz").scale_maps[0], load_model(start).maps[0])

    objects = load_model("objects")
    blind = objects._replace(maps=tuple(map(np.zeros_like, objects.maps)), scale_maps=objects.maps)
    blind.maps[-1][-1] = -5  # its biases: nothing is an object, or a scene
    Path("blind.npz").write_bytes(model_bytes(blind))
    image = cv2.resize(ringed_discs(0)[0], None, fx=4, fy=4)
    own, usual = (segment(image, "objects", {"merge.model": m}) for m in ("blind.npz", "objects"))
    assert own.scale == usual.scale < 1


def test_the_model_does_not_depend_on_the_number_of_jobs():
    train("-j", "1")
    first = Path("model/model.npz").read_bytes()
    train("-j", "3", "--force")
    assert Path("model/model.npz").read_bytes() == first


def test_a_mask_teaches_and_scores_as_its_numbered_objects_do():
    numbered = train("--json").stdout, Path("model/model.npz").read_bytes()
    for seed in range(5):
        cv2.imwrite(f"images/truth/{seed}.png", np.uint8(ringed_discs(seed)[1] > 0) * 255)
    assert (train("--json", "--force").stdout, Path("model/model.npz").read_bytes()) == numbered


def test_one_image_is_scored_on_a_window_and_its_mask_may_lie_beside_it():
    Path("one").mkdir()
    planes = np.concatenate([ringed_discs(seed) for seed in range(3)], axis=2)
    cv2.imwrite("one/w.tif", planes[0])
    cv2.imwrite("one/w_masks.tif", planes[1])
    report = json.loads(train("--json", images="one", truth="one").stdout)
    assert report["fitted"] == report["held_out"] == ["w.tif"]
    assert report["held_out_unit"] == "windows"
    assert report["after"]["object_f1"] == 1


def test_band_files_a_mask_and_a_diameter():
    Path("bands").mkdir()
    for seed in range(5):
        image = ringed_discs(seed)[0]
        cv2.imwrite(f"bands/{seed}_red.png", image)
        cv2.imwrite(f"bands/{seed}_blue.png", image // 2)
        Path(f"images/truth/{seed}.png").rename(f"images/truth/{seed}_red.png")
    cv2.imwrite("left.png", np.uint8(np.indices((128, 128))[1] < 64))
    options = ["--band-files", "red,blue", "--mask", "left.png", "--diameter", "30", "--json"]
    report = json.loads(train(*options, images="bands").stdout)
    assert len(report["fitted"]) == 4
    assert report["after"]["regions"] == 3
    assert load_profile("model/profile.yaml").scale.diameter == 30


def test_a_worse_model_is_handed_over_only_by_force():
    """The held-out image, alone, has its truth right."""
    report = json.loads(train("--json").stdout)
    for name in report["fitted"]:
        cv2.imwrite(f"images/truth/{name}", np.uint8(np.indices((128, 128))[1] > 2))
    shutil.move("model", "good")
    refused = train("-p", "good/profile.yaml", "--complete", "--json", status=1)
    assert "worse on held-out truth: object_f1" in refused.stderr
    assert "Use it with" not in refused.stderr
    assert json.loads(refused.stdout)["profile"] is None
    assert not Path("model").exists()
    assert "worse" in train("-p", "good/profile.yaml", "--complete", "--force", "-q").stderr
    assert Path("model/model.npz").exists()


def test_an_existing_profile_is_not_replaced():
    Path("model").mkdir()
    Path("model/profile.yaml").write_text("mine")
    assert "--force" in train(status=2).stderr
    assert Path("model/profile.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("images/truth/1.png").unlink(), "1.png: no truth"),
        (lambda: Path("images/1.png").write_bytes(b""), "1.png: "),
        (lambda: cv2.imwrite("images/truth/1.png", np.zeros((9, 8), "u1")), "its truth 8 x 9"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(spoil, message):
    spoil()
    assert message in train(status=2).stderr
    assert not Path("model").exists()


def test_every_bad_image_is_named_whether_held_out_or_not():
    for seed in range(5):
        cv2.imwrite(f"images/{seed}.png", np.zeros((128, 128, 4), np.uint8))
    assert train(status=2).stderr.count("transparent or no data") == 5


def test_a_share_that_is_not_a_number_is_refused():
    assert "between 0 and 1" in train("--hold-out", "nan", status=2).stderr


def test_a_profile_without_a_model_is_refused():
    assert "no model to fit" in train("-p", "merge-c2", status=2).stderr
