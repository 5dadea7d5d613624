"""Which paths below an output folder are segtool's. Users' own images may lie among them."""

# ruff: noqa: PTH122

import os
import re

from segtool.images.formats import SUFFIXES
from segtool.outputs.kinds import KINDS
from segtool.store.records import record_path

MARKER = ".segtool"
SUMMARY = "summary.csv"
CLASS_SUMMARY = "classes.csv"
PROFILE = "profile.yaml"
SCORE_TABLE = "scores.csv"
SCORED = "scored.json"
REPORT_PAGE = "report/index.html"
MANIFEST = "sweep.json"
SWEEP_TABLE = "sweep.csv"
SETTINGS_TABLE = "settings.csv"
BEST_PROFILE = "best.yaml"
BEST_TABLE = "best.csv"

RUN_FILES = (SUMMARY, CLASS_SUMMARY, PROFILE, SCORE_TABLE, SCORED, REPORT_PAGE)
SWEEP_FILES = (MANIFEST, SWEEP_TABLE, SETTINGS_TABLE, BEST_PROFILE, BEST_TABLE, SCORED, REPORT_PAGE)
OUTPUT_FOLDERS = frozenset({*KINDS, "records", "replaced", "report"})

REPORT_PICTURE = re.compile(r"[0-9a-f]{24}-[a-z]+\.(jpg|png|js)")
MODEL_COPY = re.compile(r"model-[0-9a-f]{12}\.npz")


def is_output_folder(folder: str) -> bool:
    """Whether a run or a sweep has written here. `cp -r out/* copy` leaves the marker behind."""
    return os.path.lexists(f"{folder}/{MARKER}") or all(
        os.path.lexists(f"{folder}/{part}") for part in ("records", SUMMARY, PROFILE)
    )


def is_output(out: str, path: str) -> bool:
    """Whether `OUT/path` is a place where segtool puts a file."""
    folder, _, rest = path.partition("/")
    if folder in KINDS:
        name = os.path.splitext(rest)[0]
        # The doubled suffix of `a.jpg.png` tells an output even when its record is lost.
        is_doubled = os.path.splitext(name)[1].lower() in SUFFIXES
        return is_doubled or os.path.lexists(f"{out}/{record_path(name)}")
    if folder == "records":
        return rest.endswith(".json")
    if folder == "replaced":
        return rest.partition("/")[0] in OUTPUT_FOLDERS
    if folder == "report" and REPORT_PICTURE.fullmatch(rest.removeprefix("pictures/")):
        return True
    return path in RUN_FILES or path in SWEEP_FILES or bool(MODEL_COPY.fullmatch(path))
