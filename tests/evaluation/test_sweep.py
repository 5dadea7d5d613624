import csv
import json
import os
from pathlib import Path

import pytest

from segtool.errors import UsageError
from segtool.evaluation.grid import expand_grid, parse_grid, sharing_order
from segtool.profiles.load import load_profile
from segtool.store.manifest import read_manifest
from tests.batch.support import times

GRAPH = "-j 1 -p graph --set graph.sigma=0 --min-size 10"
SWEEP = f"sweep photos -o out {GRAPH} --vary regions=1,2,4"


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def grid(*variations, **overrides):
    return expand_grid("merge-c2", overrides, parse_grid(variations))


def test_the_best_setting_is_found_for_the_set_and_for_each_image(segtool):
    assert segtool(f"{SWEEP} --truth truth").exit_code == 0
    best = read_manifest("out").best["covering"]
    assert (best.folder, best.ods, best.ois) == ("regions=4", 1, 1)
    assert read_manifest("out").best["vi"].folder == "regions=4"
    assert load_profile("out/best.yaml") == load_profile("out/regions=4/profile.yaml")
    assert {row["image"]: row["regions_asked"] for row in rows("out/best.csv")} == {
        "four.png": "4",
        "two.png": "2",
    }
    assert [float(row["covering"]) for row in rows("out/sweep.csv")] == [0.25, 0.5, 0.5, 1, 1, 1]


def test_each_setting_is_the_run_that_run_would_make(segtool):
    segtool(SWEEP)
    segtool(f"run photos -o alone {GRAPH} --regions 2")
    labels = "labels/four.png.png"
    assert Path("out/regions=2", labels).read_bytes() == Path("alone", labels).read_bytes()


def test_without_truth_there_are_overlays_counts_and_unsupervised_measures(segtool):
    segtool(SWEEP)
    one, _, four = rows("out/settings.csv")
    assert (float(one["regions"]), float(one["uniformity"])) == (1, 1)
    assert (float(four["regions"]), float(four["uniformity"])) == (3, 0)
    assert len(list(Path("out").glob("*/overlay/*"))) == 6
    assert not Path("out/best.yaml").exists()


def test_a_wider_sweep_segments_only_the_new_settings(segtool):
    segtool(SWEEP)
    before = {path: path.stat().st_mtime_ns for path in Path("out").glob("*/labels/*")}
    assert json.loads(segtool(f"{SWEEP} --json").stdout)["segmented"] == 0
    segtool(f"{SWEEP},3")
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert len(rows("out/sweep.csv")) == 8


def test_a_second_sweep_touches_nothing_and_clears_up_after_a_killed_one(segtool):
    segtool(f"{SWEEP} --truth truth")
    before = times("out")
    segtool(f"{SWEEP} --truth truth")
    assert times("out") == before
    Path("out/.segtool-work/run-killed").mkdir()
    segtool(f"{SWEEP} --truth truth")
    assert times("out").keys() == before.keys()


def test_touch_dates_the_tables_so_that_make_settles_or_comes_back(segtool):
    segtool(f"{SWEEP} --truth truth")
    tables = [Path("out", name) for name in ("sweep.json", "settings.csv", "best.yaml", "best.csv")]
    for table in tables:
        os.utime(table, (1e9, 1e9))
    segtool(f"{SWEEP} --truth truth --touch")
    newest_label = max(path.stat().st_mtime for path in Path("out").glob("*/labels/*"))
    assert all(path.stat().st_mtime >= newest_label for path in [*tables, Path("out/sweep.csv")])
    Path("photos/two.png").write_bytes(b"not a picture")
    segtool(f"{SWEEP} --truth truth --touch")
    assert all(table.stat().st_mtime < 1e9 for table in tables)


def test_a_run_into_a_sweeps_folder_is_refused(segtool):
    segtool(SWEEP)
    result = segtool("run photos -o out -p graph")
    assert result.exit_code == 2 and "holds a sweep" in result.stderr
    assert segtool(SWEEP).exit_code == 0


def test_the_setting_that_keeps_an_image_from_being_scored_is_named(segtool):
    result = segtool(f"sweep photos -o out {GRAPH} --vary input.bands=[1],[2]")
    assert result.exit_code == 1 and "four.png for input.bands=2" in result.stderr


def test_an_outdated_best_profile_is_moved_aside(segtool):
    segtool(f"{SWEEP} --truth truth")
    segtool(f"{SWEEP} --set graph.k=1")
    assert not Path("out/best.yaml").exists()
    assert Path("out/replaced/best.yaml").exists()


def test_a_forgotten_profile_does_not_redo_the_sweep(segtool):
    segtool(SWEEP)
    result = segtool("sweep photos -o out --vary regions=1,2,4")
    assert result.exit_code == 2
    assert "-p out/regions=1/profile.yaml" in result.stderr


def test_missing_truth_stops_the_sweep_before_any_work(segtool):
    Path("truth/two.png").unlink()
    result = segtool(f"{SWEEP} --truth truth")
    assert result.exit_code == 2
    assert "two.png: no truth" in result.stderr
    assert not Path("out").exists()


def test_a_dry_run_writes_nothing(segtool):
    assert "would segment" in segtool(f"{SWEEP} --dry-run --truth truth").stdout
    assert not Path("out").exists()


def test_a_broken_image_fails_alone(segtool):
    Path("photos/broken.png").write_bytes(b"not a picture")
    assert segtool(SWEEP).exit_code == 1
    assert read_manifest("out").images == 2


def test_lists_and_nulls_can_be_varied():
    settings = grid("input.bands=[1, 2], all,[3]", "regions=null")
    assert [setting.profile.input.bands for setting in settings] == [(1, 2), "all", (3,)]
    assert settings[0].folder == "input.bands=1_2,regions=null"


def test_early_stages_change_least_often():
    ordered = sharing_order(grid("regions=5,9", "merge.t0=0.6,0.7", "watershed.radius=2,3"))
    assert [setting.profile.watershed.radius for setting in ordered] == [2] * 4 + [3] * 4
    assert [setting.profile.merge.t0 for setting in ordered[:4]] == [0.6, 0.6, 0.7, 0.7]


@pytest.mark.parametrize(
    ("variations", "message"),
    [
        (["merge.t0"], "not KEY=A,B,C"),
        (["merge.t0=1,1.0"], "merge.t0=1 twice"),
        (["merge.t0=1", "merge.t0=0.5"], "twice"),
        (["merge.aplha=1"], "merge.alpha"),
        (["merge.t0=0.6,7"], "merge.t0"),
        (["min_size=1,2"], "both set and varied"),
    ],
)
def test_a_bad_grid_is_refused(variations, message):
    with pytest.raises(UsageError, match=message):
        grid(*variations, min_size=3)


def test_a_vast_grid_is_refused_at_once(segtool):
    values = ",".join(map(str, range(1, 1001)))
    grid = " ".join(f"--vary {key}={values}" for key in ("min_size", "regions", "edges.margin"))
    result = segtool(f"sweep photos -o tuning {grid}")
    assert result.exit_code == 2 and "1,000,000,000 settings" in result.stderr
