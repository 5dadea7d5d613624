"""An output folder and the settings that fill it, made ready for writing."""

from typing import Any

import msgspec

from segtool.outputs.kinds import KINDS
from segtool.profiles.load import profile_yaml
from segtool.profiles.models import with_model_beside
from segtool.profiles.schema import Profile
from segtool.store import files
from segtool.store.folder import Marker, is_written, read_marker, replace_run_file, write_marker
from segtool.store.layout import PROFILE


class Destination(msgspec.Struct, frozen=True):
    """All that a worker needs to know of one target."""

    out: str
    profile: Profile
    settings: dict[str, Any]
    digested: dict[str, Any]  # the settings as `digest` sees them
    digest: str
    kinds: tuple[str, ...]
    root: str
    root_from_out: str
    custom_settings: bool
    scratch: str = ""


def profile_files(profile: Profile, path: str = PROFILE, heading: str = "") -> dict[str, bytes]:
    """A profile that can be shared and moved, after the copy of any trained model that it names."""
    portable, beside = with_model_beside(profile)
    return beside | {path: (heading + profile_yaml(portable)).encode()}


def is_prepared(destination: Destination) -> bool:
    """Whether `prepare_folder` would change nothing."""
    marker = read_marker(destination.out)
    return _updated(marker, destination) == marker and all(
        is_written(destination.out, *item) for item in profile_files(destination.profile).items()
    )


def prepare_folder(destination: Destination) -> list[str | None]:
    """Write the marker and the profile. Returns a message for each edited file that was moved."""
    out, scratch = destination.out, destination.scratch
    contents = profile_files(destination.profile)
    with files.writing_to(out), files.folder_lock(out):
        marker = read_marker(out)
        if (updated := _updated(marker, destination)) != marker:
            write_marker(out, updated, scratch)
        return [replace_run_file(out, *item, scratch) for item in contents.items()]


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
