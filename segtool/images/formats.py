"""Tells image files from others, by name or by their first bytes. Light to import."""

# Paths are strings here, since this runs for every file of a folder.
# ruff: noqa: PTH116, PTH122, PTH123

import contextlib
import os
import re
import stat
from pathlib import Path

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".btf", ".tf8"}
    | {".webp", ".avif", ".heic", ".heif", ".hif", ".bmp", ".gif", ".jp2", ".j2k"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".vrt", ".czi", ".nd2", ".lif"}
    | {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"}
)
# Camera raw files and thumbnails begin like a TIFF or JPEG, but what decodes is only a preview.
_PREVIEW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".nef", ".nrw", ".arw", ".sr2", ".srw", ".pef", ".3fr", ".erf", ".iiq", ".thm"}
)
# Overviews and masks of GDAL and ERDAS, and downloads or copies that are not finished.
_SIDECAR_SUFFIXES = frozenset(
    {".ovr", ".msk", ".rrd", ".aux", ".lifext", ".part", ".partial", ".crdownload", ".tmp"}
)
# ENVI data are bare numbers, known by the header file beside them.
_ENVI_SUFFIXES = frozenset({"", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi"})

SIGNATURE_LENGTH = 128
_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftyp(avi[fs]|m[is]f1.{0,20}avi[fs])",
    "heif": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "ppm": rb"P[1-6]\s+[#\d]",
    "jpeg2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "vrt": rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<VRTDataset",
    "erdas": rb"EHFA_HEADER_TAG",
    "czi": rb"ZISRAWFILE",
    "nd2": rb"\xda\xce\xbe\x0a",
    "lif": rb"\x70\0\0\0....\x2a....<\0",
    "video": rb"....(ftyp|moov|mdat|wide|free|skip|pnot)|RIFF....AVI |\x1a\x45\xdf\xa3",
}


def format_of(start: bytes) -> str | None:
    """The format that a file's first SIGNATURE_LENGTH bytes announce, if segtool reads it."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    return None


def envi_header(path: str) -> str | None:
    """The header file that makes this one ENVI data."""
    stem, suffix = os.path.splitext(path)
    if suffix.lower() in _ENVI_SUFFIXES:
        for header in (f"{base}.{hdr}" for base in (path, stem) for hdr in ("hdr", "HDR")):
            with contextlib.suppress(OSError):
                if first_bytes(header).startswith(b"ENVI"):
                    return header
    return None


def first_bytes(path: str | Path, count: int = SIGNATURE_LENGTH) -> bytes:
    """A file's start. Empty for a pipe or a device, which could block for ever. Raises OSError."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        return b""
    with open(path, "rb") as file:
        return file.read(count)


def file_format(path: str | Path) -> str | None:
    """The format of a file, by its content, if segtool reads it. Raises OSError."""
    return format_of(first_bytes(path)) or ("envi" if envi_header(str(path)) else None)


def looks_like_image(path: str | Path) -> bool:
    """Whether a file has an image's suffix or, failing that, an image's content."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in SUFFIXES:
        return True
    if suffix in _PREVIEW_SUFFIXES or suffix in _SIDECAR_SUFFIXES:
        return False
    try:
        # Sound and camera raw files come in the containers of video too.
        return file_format(path) not in (None, "video")
    except OSError:
        return False
