"""A target, checked against what its folder already holds and turned into a destination."""

# ruff: noqa: PTH117, PTH118

import os
from collections.abc import Sequence

from segtool.batch.paths import absolute
from segtool.batch.request import Request, Target
from segtool.errors import UsageError
from segtool.outputs.kinds import check_kinds, default_kinds, kinds_for
from segtool.profiles.load import (
    digested_settings,
    load_profile,
    profile_settings,
    settings_digest,
)
from segtool.profiles.models import has_classes
from segtool.store.destination import Destination
from segtool.store.files import relative_path
from segtool.store.folder import check_run_file, read_marker
from segtool.store.layout import CLASS_SUMMARY, PROFILE, SUMMARY
from segtool.store.records import Record


def stored_roots(target: Target) -> list[str]:
    """The roots of earlier runs: as they were, then where they are if they moved with OUT."""
    marker = read_marker(target.folder)
    roots = sorted(filter(None, [marker.root, *marker.other_roots]), key=_is_relative)
    return [os.path.normpath(os.path.join(absolute(target.folder), root)) for root in roots]


def _is_relative(path: str) -> bool:
    return not os.path.isabs(path)


def resolve(target: Target, save: Sequence[str], root: str) -> Destination:
    """The destination for a target, given the kinds to `save` and the folder that NAMEs start at.

    Raises UsageError for all that can be known to be wrong before anything is written.
    """
    out, profile = absolute(target.folder), target.profile
    marker = read_marker(out)
    if marker.custom_settings and not target.chosen:
        raise UsageError(
            f"{target.folder} was made with other settings than the defaults. Add "
            f"-p {target.folder / PROFILE} to keep them, or -p default to redo it all."
        )
    check_kinds(save, profile)
    for path in (SUMMARY, PROFILE, *[CLASS_SUMMARY] * has_classes(profile)):
        check_run_file(out, path)
    wanted = {"labels", *save, *marker.kinds} if save or marker.kinds else default_kinds(profile)
    digested = digested_settings(profile)
    return Destination(
        out=out,
        profile=profile,
        settings=profile_settings(profile),
        digested=digested,
        digest=settings_digest(digested),
        kinds=tuple(kind for kind in kinds_for(profile) if kind in wanted),
        root=root,
        root_from_out=relative_path(root, out),
        custom_settings=target.chosen and profile != load_profile("default"),
    )


def refuse_forgotten_options(request: Request, record: Record, out: str) -> None:
    """Raise UsageError if the image was read with an option of which the request says nothing."""
    if record.status == "missing" or not record.files:
        return
    mask = next((file.path for file in record.companions if file.role == "mask"), None)
    if record.band_files and not (request.band_files or request.without_band_files):
        option, made = "--band-files", f"--band-files {','.join(record.band_files)}"
    elif mask and not (request.mask or request.without_mask):
        place = os.path.normpath(os.path.join(os.path.dirname(record.source), mask))  # noqa: PTH120
        option, made = "--mask", f"--mask ({record.name} with {place})"
    else:
        return
    raise UsageError(
        f"{out} was made with {made}. Give that option again, or {option} none to do without it."
    )
