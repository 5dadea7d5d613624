"""Errors that a user can put right. Each message names the cause and, where known, the cure."""


class SegtoolError(Exception):
    """Shown to the user as one message, without a traceback."""

    exit_status = 1


class UsageError(SegtoolError, ValueError):
    """The request cannot be carried out as given. Nothing has been written."""

    exit_status = 2


class ProfileError(UsageError):
    """A profile, an override or a model file is invalid."""


class ImageError(SegtoolError, ValueError):
    """One image cannot be read or segmented. The rest of a batch goes on."""


def extra_cure(extra: str) -> str:
    """How to install an extra. segtool is not on PyPI, where its name may be another package's."""
    return f"In segtool's source folder, run: pip install '.[{extra}]'"
