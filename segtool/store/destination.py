"""An output folder and the settings that fill it, made ready for writing."""

from typing import Any

import msgspec

from segtool.outputs.kinds import KINDS
from segtool.profiles.load import profile_yaml
from segtool.profiles.schema import Profile
from segtool.store import files
from segtool.store.folder import (
    PROFILE,
    Marker,
    is_written,
    read_marker,
    replace_run_file,
    write_marker,
)


class Destination(msgspec.Struct, frozen=True):
    """All that a worker needs to know of one target."""

    out: str
    profile: Profile
    settings: dict[str, Any]
    digest: str
    kinds: tuple[str, ...]
    root: str
    root_from_out: str
    custom_settings: bool
    scratch: str = ""


def is_prepared(destination: Destination) -> bool:
    """Whether `prepare` would change nothing."""
    marker = read_marker(destination.out)
    return _updated(marker, destination) == marker and is_written(
        destination.out, PROFILE, profile_yaml(destination.profile).encode()
    )


def prepare(destination: Destination) -> str | None:
    """Write the marker and the profile. Returns a message if an edited profile was moved."""
    out, scratch = destination.out, destination.scratch
    with files.writing_to(out), files.folder_lock(out):
        marker = read_marker(out)
        if (updated := _updated(marker, destination)) != marker:
            write_marker(out, updated, scratch)
        return replace_run_file(out, PROFILE, profile_yaml(destination.profile).encode(), scratch)


def _updated(marker: Marker, destination: Destination) -> Marker:
    roots = [root for root in (marker.root, *marker.other_roots) if root]
    if destination.root not in roots:
        roots = list(dict.fromkeys([destination.root, destination.root_from_out, *roots]))
    return msgspec.structs.replace(
        marker,
        root=roots[0],
        other_roots=roots[1:],
        kinds=[kind for kind in KINDS if kind in marker.kinds or kind in destination.kinds],
        custom_settings=destination.custom_settings,
    )
