"""What `report` writes, without a browser."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from segtool.batch.processes import map_in_workers
from segtool.errors import ImageError, SegtoolError
from tests.reports.support import EXACT, boxes, data_text, judge_background, results, save

BOXES = [(5, 5, 10, 10), (5, 30, 10, 20)]


@pytest.fixture
def scored(segtool):
    for name in "ab":
        save(f"in/{name}.png", boxes((40, 60), *BOXES))
    save("truth/a.png", boxes((40, 60), *BOXES, values=(1, 2), ground=0))
    save("truth/b.png", boxes((40, 60), BOXES[0], (25, 5, 9, 9), values=(1, 2), ground=0))
    segtool("run", "in", "-o", "out", *EXACT)
    return json.loads(segtool("eval", "out", "--truth", "truth", "--json").stdout)


def test_the_pooled_scores_are_those_that_eval_printed(segtool, scored):
    segtool("report", "out")
    pooled = json.loads(data_text("out"))["pooled"]
    assert pooled["object_f1"] == 0.75
    assert pooled == pytest.approx({name: scored[name] for name in pooled}, abs=1e-5)


@pytest.mark.parametrize("version", ["present", "0.1"])
def test_scores_outlast_touch(segtool, scored, version):
    if version == "0.1":
        Path("out/scored.json").unlink()
    segtool("run", "in", "-o", "out", *EXACT, "--touch")
    segtool("report", "out")
    assert [each["scores"]["object_f1"] for each in results("out").values()] == [1, 0.5]


def test_only_an_image_whose_labels_changed_loses_its_scores(segtool, scored):
    save("in/a.png", boxes((40, 60), BOXES[0]))
    segtool("run", "in", "-o", "out", *EXACT)
    segtool("report", "out")
    assert [bool(each["scores"]) for each in results("out").values()] == [False, True]
    assert json.loads(data_text("out"))["pooled"]["object_f1"] == 0.5


def test_a_table_that_is_older_than_the_run_gives_no_scores(segtool, scored):
    Path("out/scored.json").unlink()
    os.utime("out/scores.csv", (1e9, 1e9))
    segtool("report", "out")
    assert not results("out")["a.png"]["scores"]


def test_changed_truth_is_not_shown_beside_old_scores(segtool, scored):
    shutil.copy("truth/a.png", "truth/b.png")
    segtool("report", "out")
    assert "has changed" in results("out")["b.png"]["message"]
    assert "true" not in results("out")["b.png"]


def test_truth_is_found_when_it_moved_with_the_run(segtool, scored):
    for folder in ("in", "out", "truth"):
        shutil.move(folder, f"moved/{folder}")
    segtool("report", "moved/out")
    assert [results("moved/out")["b.png"][key] for key in ("true", "missed", "false")] == [2, 1, 1]


def test_truth_without_a_background_has_regions_and_no_misses(segtool):
    save("in/a.png", boxes((40, 60), *BOXES))
    save("truth/a.png", boxes((40, 60), BOXES[0], values=[2], ground=1))
    segtool("run", "in", "-o", "out", *EXACT)
    segtool("eval", "out", "--truth", "truth")
    segtool("report", "out")
    assert results("out")["a.png"]["true"] == 2
    assert "missed" not in results("out")["a.png"]


def test_sizes_are_of_the_objects_of_all_planes_and_a_second_report_keeps_them(segtool):
    stack = np.stack([boxes((40, 60), *BOXES), boxes((40, 60), (9, 9, 20, 20))])
    tifffile.imwrite("z.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    segtool("run", "z.tif", "-o", "out", *EXACT)
    judge_background("out")
    for _ in range(2):
        segtool("report", "out")
        result = results("out")["z.tif"]
        assert (result["size"], result["sizes"]) == (200, {"20": 1, "23": 1, "26": 1})


def test_an_edited_label_file_is_counted_as_export_counts_it(segtool):
    save("in/a.png", boxes((80, 120), *BOXES, (50, 70, 12, 12)))
    segtool("run", "in", "-o", "out", *EXACT)
    judge_background("out")
    labels = cv2.imread("out/labels/a.png.png", cv2.IMREAD_UNCHANGED)
    save("out/labels/a.png.png", np.where(labels == 2, 1, labels))
    row = segtool("export", "out", "--counts", "-").stdout.splitlines()[1]
    assert row == "a.png,0,2,344,172.0"
    for _ in ("drawn", "kept"):
        segtool("report", "out")
        result = results("out")["a.png"]
        assert (result["regions"], result["objects"], result["size"]) == (3, 2, 172)
        assert "<dt>objects</dt><dd>2</dd>" in Path("out/report/index.html").read_text()


def test_pictures_are_drawn_once_and_outdated_ones_removed(segtool, sources):
    def pictures():
        return {path: path.stat().st_mtime_ns for path in Path("out/report/pictures").iterdir()}

    segtool("run", "in", "-o", "out", *EXACT)
    segtool("report", "out")
    Path("out/report/pictures/mine.jpg").write_text("mine")
    before = pictures()
    cv2.imwrite("in/colour.png", np.zeros((30, 30), np.uint8))
    segtool("run", "in", "-o", "out", *EXACT)
    shutil.rmtree("in/sub")
    segtool("report", "out")
    assert len(pictures()) == len(before) == 5
    assert len(pictures().items() & before.items()) == 3  # the grey image's two, and mine


def test_the_report_names_no_folder_of_this_machine(segtool, scored, tmp_path):
    segtool("report", "out")
    written = [path for path in Path("out/report").rglob("*") if path.is_file()]
    assert not any(os.fsencode(tmp_path) in path.read_bytes() for path in written)


def test_a_thumbnails_boundaries_are_wide_enough_to_be_shrunk(segtool):
    cv2.imwrite("a.png", np.uint8([[40] * 150 + [200] * 150] * 300))
    segtool("run", "a.png", "-o", "out", *EXACT)
    segtool("report", "out")
    (path,) = Path("out/report/pictures").glob("*-thumbnail.jpg")
    blue, _, red = cv2.imread(path)[150].T.astype(int)
    assert np.count_nonzero(red - blue > 150) == 2


def test_a_folder_without_a_run_is_left_alone(segtool):
    assert "holds no run" in segtool("report", ".", status=2).stderr
    assert not list(Path().iterdir())


def test_workers_give_their_results_in_order():
    found = list(map_in_workers(lambda item: (item, os.getpid()), range(9), workers=2, together=2))
    assert [item for item, _ in found] == list(range(9))
    assert os.getpid() not in {process for _, process in found}


def test_a_workers_error_or_death_reaches_the_caller():
    def fail(_):
        raise ImageError("broken")

    with pytest.raises(ImageError, match="broken"):
        list(map_in_workers(fail, range(4), workers=2))
    with pytest.raises(SegtoolError, match="killed"):
        list(map_in_workers(os._exit, [1, 1], workers=2))
