"""`OUT/sweep.json`: the settings of a sweep, their folders and their scores. Light to import.

Each setting's folder is an ordinary run. `OUT/sweep.csv` has a row for each setting and image:
`setting` (the folder), one column for each varied key, `image`, then the measures. The key
`regions` has the column `regions_asked`.
"""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from segtool.errors import UsageError
from segtool.store.layout import MANIFEST
from segtool.store.records import check_format


class SettingResult(Struct, frozen=True):
    folder: str  # below OUT
    values: dict[str, Any]  # of the varied keys
    measures: dict[str, float]  # pooled over the images


class Best(Struct, frozen=True):
    """By one measure: the best setting, its score, and the score with each image's own best."""

    folder: str
    ods: float
    ois: float


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    keys: list[str]  # the varied settings, as given
    settings: list[SettingResult]
    images: int  # those that every setting has finished; only they are scored
    measure: str | None = None  # what chose best.yaml; None without truth
    best: dict[str, Best] = {}  # by measure; empty without truth


def read_manifest(out: str | Path) -> Manifest | None:
    """The manifest, or None if `out` holds no finished sweep."""
    path = Path(out, MANIFEST)
    try:
        fields = json.loads(path.read_bytes())
        check_format(fields["format_version"], str(path))
        return msgspec.convert(fields, Manifest)
    except FileNotFoundError, NotADirectoryError:
        return None
    except UsageError:
        raise
    except (OSError, ValueError, TypeError, KeyError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read {path} ({error}). Run the sweep again.") from error
