"""No mishap destroys results, and only what a change can alter is redone."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from segtool.profiles.models import model_content
from segtool.store.records import read_record
from segtool.store.sources import SourceFile, SourceState, compare
from segtool.store.summary import summary_bytes
from tests.batch.support import (
    UNPRIVILEGED,
    contents,
    finish,
    run,
    start,
    statuses,
    summary,
    tally,
    times,
    write_image,
    write_images,
)

pytestmark = pytest.mark.usefixtures("photos")
RUN = ("photos", "-o", "out")


@pytest.mark.parametrize("prune", [[], ["--prune"]], ids=str)
@pytest.mark.parametrize("folder", ["photos", "photos/disk", "photos/link"])
def test_a_disk_that_is_away_stops_the_run(folder, prune):
    write_images("photos/disk", 2)
    write_images("usb", 1)
    Path("photos/link").symlink_to("../usb")
    run(*RUN)
    before = times("out")
    lost = Path(folder).resolve()
    shutil.rmtree(lost)
    if folder != "photos/link":
        lost.mkdir()
    message = run(*RUN, "--quiet", *prune, status=2).stderr
    assert f"{folder} is gone" in message and "--allow-missing" in message
    assert times("out") == before
    counts = tally(*RUN, *prune, "--allow-missing")
    assert counts["pruned" if prune else "missing"] > 0
    run(*RUN, *prune)


def test_ordinary_deletions_need_no_flag(photos):
    write_images("photos/old", 2)
    run(*RUN)
    shutil.rmtree("photos/old")
    photos[2].unlink()
    assert tally(*RUN, "--prune")["pruned"] == 3
    photos[0].unlink()
    assert tally(*RUN, "--prune", "--include", "a.png")["pruned"] == 1


@pytest.mark.parametrize("folder", ["photos", "photos/card"])
def test_another_disk_in_the_same_place_prunes_nothing(folder):
    write_images("photos/card", 2)
    run(*RUN)
    before = times("out")
    shutil.rmtree(folder)
    write_image(f"{folder}/other.png")
    for prune in ([], ["--prune"]):
        assert "--allow-missing" in run(*RUN, *prune, status=2).stderr
    assert times("out") == before
    assert tally(*RUN, "--allow-missing")["segmented"] == 1


def test_a_broken_link_to_one_image_fails_and_is_not_pruned():
    Path("photos/d.png").symlink_to(write_image("usb/d.png").absolute())
    run(*RUN)
    shutil.rmtree("usb")
    assert tally(*RUN, "--prune", status=1)["pruned"] == 0
    assert Path("out/labels/d.png.png").exists()


def test_a_source_that_cannot_be_read_for_a_moment_keeps_its_results(photos, segtool):
    run(*RUN)
    before = contents("out/labels")
    photos[0].chmod(0)
    for _ in range(2):
        finish(start(*RUN, program=UNPRIVILEGED), status=1)
    record = read_record("out", "a.png")
    assert (record.status, record.outdated, record.regions) == ("failed", False, (2,))
    assert contents("out/labels") == before
    segtool("export", "out", "--coco", "all.json")
    photos[0].chmod(0o644)
    assert tally(*RUN)["up_to_date"] == 3
    assert statuses()["a.png"] == "done"


def test_a_wrong_setting_keeps_the_results_and_their_profile(segtool):
    run(*RUN, "--min-size", "7")
    before = contents("out/labels"), Path("out/profile.yaml").read_text()
    run(*RUN, "--set", "input.bands=5,1", status=1)
    assert (contents("out/labels"), Path("out/profile.yaml").read_text()) == before
    assert read_record("out", "a.png").outdated
    assert "Left out a.png" in segtool("eval", "out", status=2).stderr
    assert tally(*RUN, "-p", "out/profile.yaml")["up_to_date"] == 3
    segtool("eval", "out")


def test_an_output_that_cannot_be_written_costs_no_other():
    run(*RUN)
    before = contents("out/labels")
    Path("out/mean").touch()
    run(*RUN, "--regions", "1", "--save", "mean", status=1)
    assert contents("out/labels") == before
    assert set(statuses().values()) == {"failed"}


@pytest.mark.parametrize("damage", [None, b"", b"{}", b"\xff["], ids=repr)
def test_the_records_stand_in_for_a_lost_marker(segtool, damage):
    run(*RUN, "--min-size", "7", "--save", "regions")
    segtool("eval", "out")
    marker = Path("out/.segtool")
    marker.unlink() if damage is None else marker.write_bytes(damage)
    assert "-p out/profile.yaml" in run(*RUN, status=2).stderr
    write_image("photos/trip/d.png")
    assert tally("photos/trip", "-o", "out", "-p", "out/profile.yaml")["segmented"] == 1
    assert len(contents("out/regions")) == 4 and not Path("out/overlay").exists()
    assert "trip/d.png" in statuses()
    segtool("eval", "out")


def test_a_lost_marker_of_a_default_run_or_a_sweep_costs_nothing(segtool):
    sweep = ("sweep", "photos", "-o", "tuning", "--vary", "regions=1,2")
    for command, out in ((("run", *RUN), "out"), (sweep, "tuning")):
        segtool(*command)
        Path(out, ".segtool").write_text("{")
        assert segtool(*command).stderr == "3 up to date.\n"


def test_a_copy_with_new_times_is_up_to_date_and_loses_its_own_images(monkeypatch):
    run(*RUN)
    for folder in ("photos", "out"):
        shutil.copytree(folder, f"copy/{folder}", copy_function=shutil.copyfile)
    monkeypatch.chdir("copy")
    Path("photos/a.png").unlink()
    assert tally(*RUN)["up_to_date"] == 2
    assert statuses()["a.png"] == "missing"
    assert tally(*RUN, "--prune")["pruned"] == 1


def test_a_polygon_setting_redoes_only_polygons():
    run(*RUN)
    before = times("out/labels")
    assert tally(*RUN, "--set", "polygons.simplify=3")["segmented"] == 0
    assert read_record("out", "a.png").settings["polygons"] == {"simplify": 3}
    run(*RUN, "--set", "polygons.simplify=3", "--save", "polygons")
    polygons = times("out/polygons")
    assert tally(*RUN, "--set", "polygons.simplify=0")["segmented"] == 3
    assert times("out/labels") == before
    assert not times("out/polygons").items() & polygons.items()


def test_shared_files_do_not_say_where_a_trained_model_lies(segtool, tmp_path):
    for name in ("private/a/cells", "private/b/cells"):
        Path(name).mkdir(parents=True)
        Path(name, "model.npz").write_bytes(model_content("builtin"))
    models = [str(path) for path in sorted(tmp_path.rglob("model.npz"))]
    run(*RUN, "--set", f"merge.model={models[0]}")
    shutil.copytree("photos", "truth")
    vary = f"merge.model={','.join(models)}"
    segtool("sweep", "photos", "-o", "tuning", "--vary", vary, "--truth", "truth")
    for out in ("out", "tuning"):
        segtool("report", out)
        shared = [*Path(out).rglob("*.yaml"), Path(out, "report/index.html")]
        assert not [path for path in shared if "private" in path.read_text()]
    shutil.rmtree("private")
    shutil.move("out", "moved")
    for profile in ("moved/profile.yaml", "tuning/best.yaml"):
        assert tally("photos", "-o", "moved", "-p", profile)["up_to_date"] == 3


def test_any_file_of_a_source_changes_it(photos):
    def found(role, path):
        return SourceFile(role, str(path), SourceState.of(os.stat(path)))  # noqa: PTH116

    image, mask = found("image", photos[0]), found("mask", photos[1])
    assert compare([image, mask], [image, mask]) == "same"
    assert compare([image], [image, mask]) == "changed"
    assert compare([image, mask], [image, found("mask", photos[2])]) == "changed"


def test_the_summary_counts_objects_only_where_every_plane_has_a_count():
    run(*RUN)
    assert list(summary()["a.png"])[13:16] == ["notes", "objects", "scale"]
    record = read_record("out", "a.png")
    rows = [replace(record, objects=objects, scale=(0.5, 1)) for objects in ((3, 4), (3, None))]
    table = csv.DictReader(summary_bytes(rows).decode().splitlines())
    assert [(row["objects"], row["scale"]) for row in table] == [("7", "0.5 1"), ("", "0.5 1")]


def test_records_from_before_later_fields_and_settings_are_read_whole(segtool):
    run(*RUN)
    for path in Path("out/records").rglob("*.json"):
        fields = json.loads(path.read_text())
        for later in ("companions", "outdated", "objects", "scale"):
            del fields[later]
        del fields["settings"]["polygons"]  # stands for any setting that is added later
        path.write_text(json.dumps(fields))
    assert "uniformity" in segtool("eval", "out").stdout
    segtool("export", "out", "--coco", "all.json", "--polygons")
    assert tally(*RUN)["up_to_date"] == 3
