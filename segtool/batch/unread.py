"""Names the image and video formats that segtool does not read, so that none is lost unnoticed."""

# ruff: noqa: PTH113, PTH122, PTH123

import os
from collections.abc import Collection

_SUFFIXES = {
    "DICOM": ".dcm .dicom .ima",
    "NIfTI": ".nii",
    "NRRD": ".nrrd .nhdr",
    "MetaImage": ".mha .mhd",
    "MRC": ".mrc .mrcs",
    "FITS": ".fits .fit .fts",
    "HDF or netCDF": ".h5 .hdf .hdf5 .he5 .ims .nc .nc4",
    "camera raw": ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .srw .pef .3fr .erf .iiq .orf "
    ".raf .rw2 .rwl .x3f .mrw .kdc .dcr .raw",
    "microscope": ".lof .oib .oif .oir .vsi .zvi .dv .dm3 .dm4 .ser .mrxs .isyntax",
    "GIS raster": ".img .ecw .sid .ntf .nitf .grib .grib2 .grb .hgt .bil .bip .bsq",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp",
    "OpenEXR": ".exr",
    "layered picture": ".psd .psb .xcf .kra",
    "other picture": ".tga .pcx .dds .qoi .pfm .pam .sgi .ras .dpx",
    "video": ".mpg .mpeg .wmv .flv .mts .m2ts .3gp .ogv .mxf .cine",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_ZARR_FILES = (".zarray", ".zgroup", "zarr.json")


def unread_kind(path: str) -> str | None:
    """The format of a file that is no image to segtool, if it is one to other programs."""
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    return _KINDS.get(suffix) or ("DICOM" if _is_dicom(path) else None)


def is_zarr(file_names: Collection[str]) -> bool:
    """Whether a folder that holds these files is a Zarr store."""
    return any(name in file_names for name in _ZARR_FILES)


def _is_dicom(path: str) -> bool:
    """Scanners write these with no suffix, or with a number for one."""
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return False
    try:
        with open(path, "rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False
