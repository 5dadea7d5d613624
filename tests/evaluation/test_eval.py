import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from tests.batch.support import ENVIRONMENT, UNPRIVILEGED

RUN = "run photos -o out -j 1 -p graph --set graph.sigma=0 --min-size 10"


def scores(segtool, arguments):
    result = segtool(f"eval {arguments} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_run_gets_every_measure_and_a_row_per_image(segtool):
    segtool(f"{RUN} --regions 2")
    found = scores(segtool, "out --truth truth")
    assert (found["images"], found["regions"]) == (2, 2)
    assert found.keys() >= {"pri", "vi", "boundary_f", "object_f1", "uniformity", "pixel_error"}
    rows = {
        row["image"]: row for row in csv.DictReader(Path("out/scores.csv").read_text().splitlines())
    }
    assert float(rows["two.png"]["covering"]) == 1
    assert float(rows["four.png"]["covering"]) == 0.5
    assert found["covering"] == 0.75
    assert "0.7500" in segtool("eval out --truth truth").stdout


def test_without_truth_the_sources_judge(segtool):
    segtool(RUN)
    found = scores(segtool, "out")
    assert found["uniformity"] == 0
    assert found["contrast"] > 0
    assert "covering" not in found


def test_a_run_is_scored_without_its_sources(segtool):
    segtool(RUN)
    shutil.rmtree("photos")
    found = scores(segtool, "out --truth truth")
    assert found["covering"] == 1
    assert "uniformity" not in found


def test_mixed_settings_are_named_and_not_pooled(segtool):
    segtool(RUN)
    segtool(RUN.replace("photos", "photos/two.png") + " --set graph.k=7")
    result = segtool("eval out --truth truth")
    assert result.exit_code == 2
    assert "two.png: graph.k=7" in result.stderr


def test_a_failed_image_is_named_and_fails_the_command(segtool):
    Path("photos/broken.png").write_bytes(b"not a picture")
    segtool(RUN + " --min-age 0")
    result = segtool("eval out --truth truth --json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["unfinished"] == ["broken.png"]


@pytest.mark.parametrize("form", ["palette", "colours", "tiff", "mat"])
def test_every_form_of_truth_scores_alike(segtool, form):
    Path("other").mkdir()
    for path in Path("truth").iterdir():
        labels, copy = np.array(Image.open(path)), Path("other", path.name)
        if form == "palette":
            picture = Image.fromarray(labels).convert("P")
            picture.putpalette([9, 9, 9] * 256)
            picture.save(copy)
        elif form == "colours":
            Image.fromarray(np.dstack([labels, 9 - labels, labels * 0])).save(copy)
        elif form == "tiff":
            tifffile.imwrite(copy.with_suffix(".tif"), labels * np.uint32(100_000))
        else:
            scipy.io.savemat(copy.with_suffix(".mat"), {"groundTruth": [{"Segmentation": labels}]})
    found = scores(segtool, "truth --truth other --images photos")
    assert (found["covering"], found["boundary_f"], found["uniformity"]) == (1, 1, 0)


def test_zero_is_a_region_in_another_tools_labels(segtool):
    Path("theirs").mkdir()
    Image.fromarray(np.array(Image.open("truth/two.png")) - 1).save("theirs/two.png")
    found = scores(segtool, "theirs --truth truth")
    assert (found["regions"], found["covering"]) == (2, 1)


def test_the_planes_of_a_stack_are_pooled(segtool):
    planes = np.array([Image.open(f"truth/{name}.png") for name in ("two", "four")])
    for folder, stack in (("found", planes[[0, 0]]), ("true", planes)):
        Path(folder).mkdir()
        tifffile.imwrite(f"{folder}/a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    assert scores(segtool, "found --truth true")["covering"] == 0.75


@pytest.mark.parametrize("fault", ["gone", "size", "damaged"])
def test_bad_truth_is_named_and_nothing_is_scored(segtool, fault):
    shutil.copytree("truth", "theirs")
    Path("truth/two.png").unlink()
    if fault == "size":
        Image.new("L", (5, 5)).save("truth/two.png")
    elif fault == "damaged":
        Path("truth/two.mat").write_bytes(b"MATLAB 5.0")
    result = segtool("eval theirs --truth truth")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "two.png: " in result.stderr
    assert not Path("theirs/scores.csv").exists()


@pytest.mark.parametrize("scored", ["out", "out --csv mine.csv", "truth --csv mine.csv"])
def test_a_users_table_is_never_replaced(segtool, scored):
    segtool(RUN)
    table = Path("mine.csv" if "--csv" in scored else "out/scores.csv")
    table.write_text("mine")
    assert segtool(f"eval {scored} --truth truth").exit_code == 2
    assert table.read_text() == "mine"


def test_another_tools_folder_is_only_read(segtool):
    assert "--csv" in segtool("eval truth --truth truth").stderr
    for _ in range(2):
        assert segtool("eval truth --truth truth --csv rows.csv").exit_code == 0
    assert len(Path("rows.csv").read_text().splitlines()) == 3
    assert sorted(path.name for path in Path("truth").iterdir()) == ["four.png", "two.png"]


def test_linked_folders_are_scored_and_loops_end(segtool):
    Path("theirs").mkdir()
    Path("theirs/linked").symlink_to("../truth")
    Path("truth/loop").symlink_to(".")
    assert scores(segtool, "theirs --truth truth")["images"] == 2


def test_a_broken_link_among_label_files_is_named(segtool):
    shutil.copytree("truth", "theirs")
    Path("theirs/two.png").unlink()
    Path("theirs/two.png").symlink_to("gone.png")
    result = segtool("eval theirs --truth truth")
    assert result.exit_code == 2 and "two.png: " in result.stderr


def test_an_unreadable_folder_of_label_files_is_named(segtool):
    shutil.copytree("truth", "theirs")
    Path("theirs/locked").mkdir(mode=0)
    command = [*UNPRIVILEGED, "eval", "theirs", "--truth", "truth"]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 2 and "cannot read theirs/locked" in result.stderr


def test_an_image_is_never_its_own_truth(segtool):
    segtool(f"{RUN} --regions 2")
    assert "two.png: no truth" in segtool("eval out --truth photos").stderr
    for name in ("two", "four"):
        shutil.copy("truth/two.png", f"photos/{name}_masks.png")
    for _ in range(2):  # The second time, the run holds the masks as images too.
        found = scores(segtool, "out --truth photos")
        assert found["images"] == 2 and found["regions"] == 2
        segtool(f"{RUN} --regions 2")


def test_a_black_and_white_mask_counts_as_objects(segtool):
    numbered = np.zeros((48, 64), np.uint8)
    numbered[5:15, 5:15], numbered[30:40, 30:50] = 1, 2
    for folder, labels in (("numbered", numbered), ("white", numbered > 0)):
        Path(folder).mkdir()
        Image.fromarray(labels).save(f"{folder}/a.png")
    for line in ("numbered --truth white", "white --truth numbered"):
        found = scores(segtool, line)
        assert (found["object_f1"], found["covering"], found["regions"]) == (1, 1, 3)
