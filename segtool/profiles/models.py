"""What the setting `merge.model` names: a built-in model, or a file."""

import functools
import hashlib
import zipfile
from pathlib import Path

from msgspec.structs import replace

from segtool.errors import ProfileError
from segtool.profiles.layers import PACKAGE
from segtool.profiles.schema import LearnedProfile, Profile

CLASS_NAMES = "class_names"  # an array that only a model with classes has
DEEP_SIZES = "deep_sizes"  # and one that only `deep` and the models trained from it have
# A network that also knows photographs finds fewer objects, so these leave fields to another.
FIELD_MODELS = {"builtin": "objects", "deep": "objects"}
_SUFFIX = "-model.npz"


@functools.cache
def builtin_models() -> dict[str, Path]:
    """Each `pipelines/NAME-model.npz` is the built-in model NAME."""
    paths = sorted((PACKAGE / "pipelines").glob(f"*{_SUFFIX}"))
    found = {path.name.removesuffix(_SUFFIX): path for path in paths}
    return {"builtin": PACKAGE / "pipelines" / f"builtin{_SUFFIX}"} | found


def model_content(model: str) -> bytes:
    """The bytes of a built-in model, or of the file at a path."""
    if builtin := builtin_models().get(model):
        return builtin.read_bytes() if builtin.exists() else b""  # absent while it is first fitted
    try:
        return Path(model).read_bytes()
    except OSError as error:
        raise ProfileError(
            f"'merge.model': cannot read {model}: {error.strerror}. "
            f"Name a file written by 'segtool train', or {' or '.join(builtin_models())}."
        ) from error


def model_contents(model: str) -> tuple[bytes, ...]:
    """All the files that make a model. The built-in `deep` holds only what it adds to `builtin`."""
    return tuple(map(model_content, ("builtin", model) if model == "deep" else (model,)))


def own_model(profile: Profile) -> str | None:
    """The path of the profile's model, unless it has none or a built-in one."""
    if isinstance(profile, LearnedProfile) and profile.merge.model not in builtin_models():
        return profile.merge.model
    return None


def has_classes(profile: Profile) -> bool:
    """Whether the profile's model gives regions a class."""
    return _own_model_has(profile, CLASS_NAMES)


def is_deep(profile: Profile) -> bool:
    """Whether the profile's model needs the pretrained network."""
    is_builtin = isinstance(profile, LearnedProfile) and profile.merge.model == "deep"
    return is_builtin or _own_model_has(profile, DEEP_SIZES)


def _own_model_has(profile: Profile, array: str) -> bool:
    if (path := own_model(profile)) is None:
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{array}.npy" in archive.namelist()
    except OSError, zipfile.BadZipFile:
        return False  # Loading the model says what is wrong with it.


def with_model_beside(profile: Profile) -> tuple[Profile, dict[str, bytes]]:
    """A profile that names no path of this machine, and the files that must lie beside it."""
    if not isinstance(profile, LearnedProfile) or (path := own_model(profile)) is None:
        return profile, {}
    content = model_content(path)
    name = f"model-{hashlib.sha256(content).hexdigest()[:12]}.npz"
    return replace(profile, merge=replace(profile.merge, model=name)), {name: content}
