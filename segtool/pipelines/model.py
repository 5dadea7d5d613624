"""Model files: a NumPy archive of weights and feature names, with no code in it."""

import functools
import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from segtool.errors import ProfileError
from segtool.profiles.models import (
    CLASS_NAMES,
    DEEP_SIZES,
    FIELD_MODELS,
    builtin_models,
    model_contents,
)
from segtool.stages.deep.head import HEAD_SHAPES
from segtool.stages.learned import feature_names as names
from segtool.stages.learned.maps import map_shapes
from segtool.stages.learned.network import (
    Classifier,
    DeepNetworks,
    Head,
    Model,
    Network,
    Spectrum,
    layer_shapes,
)
from segtool.structures.arrays import Array, Floats

FORMAT_VERSION = 2
_FEATURES = {
    "edges": names.EDGE_FEATURES,
    "pairs": names.PAIR_FEATURES,
    "background": names.BACKGROUND_FEATURES,
    "scale": names.SCALE_FEATURES,
}
_DEEP_FEATURES = {
    "scenes": names.PATCH_PAIR_FEATURES,
    "fields": names.PATCH_PAIR_FEATURES,
    "background": names.PATCH_BACKGROUND_FEATURES,
}
_MOST_PATCHES = 10_000
# Format 1 knew its features by position, and had no other networks.
_FORMAT_1_NAMES = {
    "edges_features": np.array(names.FORMAT_1_EDGE_FEATURES),
    "pairs_features": np.array(names.FORMAT_1_PAIR_FEATURES),
}


def load_model(name: str) -> Model:
    """The built-in model of this name, or the model file at this path. Raises ProfileError."""
    return _builtin(name) if name in builtin_models() else _load(name)


def _load(path: str) -> Model:
    try:
        return _parse(model_contents(path))
    except _NewerFormatError as error:
        raise ProfileError(f"{path} is from a newer segtool. Upgrade to use it.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ProfileError(
            f"'merge.model': {path} is not a whole model file. Name one from 'segtool train'."
        ) from error


@functools.cache
def _builtin(name: str) -> Model:
    fields = FIELD_MODELS.get(name)
    return _load(name)._replace(fields=_builtin(fields) if fields else None)


def model_bytes(model: Model) -> bytes:
    """The content of a model file. `model.fields` is not stored."""
    arrays: dict[str, Any] = {} if model.deep is None else _deep_arrays(model.deep)
    parts = {part: (getattr(model, part), features) for part, features in _FEATURES.items()}
    if classifier := model.classifier:
        arrays[CLASS_NAMES] = np.array(classifier.names)
        arrays["classes_dark"] = classifier.spectrum.dark
        parts["classes"] = classifier.network, _class_features(classifier.spectrum.bands, model)
    for part, (network, features) in parts.items():
        arrays |= _network_arrays(part, network, features)
    # Half precision halves the file, and is finer than the arithmetic that fitted these.
    for part, layers in (("maps", model.maps), ("scale_maps", model.scale_maps)):
        arrays |= {f"{part}_{at}": np.float16(layer) for at, layer in enumerate(layers or ())}
    return _archive(arrays)


def deep_bytes(deep: DeepNetworks) -> bytes:
    """The file of the built-in model `deep`, which holds only what that adds to `builtin`."""
    return _archive(_deep_arrays(deep))


def _deep_arrays(deep: DeepNetworks) -> dict[str, Any]:
    arrays: dict[str, Any] = {DEEP_SIZES: np.array([deep.patches, deep.depth])}
    arrays |= {f"head_{name}": np.float16(layer) for name, layer in deep.head._asdict().items()}
    for part, features in _DEEP_FEATURES.items():
        arrays |= _network_arrays(f"deep_{part}", getattr(deep, part), features)
    return arrays


def _network_arrays(part: str, network: Network | None, features: Sequence[str]) -> dict[str, Any]:
    if network is None:
        return {}
    layers = {f"{part}_{layer}": weights for layer, weights in network._asdict().items()}
    return {f"{part}_features": np.array(features)} | layers


def _archive(arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, format_version=FORMAT_VERSION, **arrays)
    return buffer.getvalue()


class _NewerFormatError(Exception):
    pass


@functools.lru_cache(maxsize=4)
def _parse(contents: tuple[bytes, ...]) -> Model:
    arrays: dict[str, Array] = {}
    for content in contents:
        arrays |= np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False)
    if arrays["format_version"] > FORMAT_VERSION:
        raise _NewerFormatError
    if arrays["format_version"] == 1:
        arrays |= _FORMAT_1_NAMES
    model = Model(_network(arrays, "edges"), _network(arrays, "pairs"))
    if "background_first" in arrays:
        model = model._replace(background=_network(arrays, "background"))
    if "scale_first" in arrays:
        model = model._replace(scale=_network(arrays, "scale"))
    model = model._replace(maps=_maps(arrays, "maps"), scale_maps=_maps(arrays, "scale_maps"))
    if DEEP_SIZES in arrays:
        model = model._replace(deep=_deep(arrays, model))
    if CLASS_NAMES in arrays:
        classes = tuple(map(str, arrays[CLASS_NAMES].tolist()))
        bands = sum(str(name).startswith("band.") for name in arrays["classes_features"].tolist())
        spectrum = Spectrum(bands, float(arrays["classes_dark"]))
        if not (classes and bands and spectrum.dark > 0):
            raise ValueError("a classifier of nothing")
        network = _network(arrays, "classes", _class_features(bands, model), len(classes))
        model = model._replace(classifier=Classifier(classes, spectrum, network))
    return model


def _maps(arrays: dict[str, Array], part: str) -> tuple[Floats, ...] | None:
    if f"{part}_0" not in arrays:
        return None
    shapes = map_shapes()
    layers = _checked([arrays[f"{part}_{at}"] for at in range(len(shapes))], shapes)
    for layer in layers:
        layer.flags.writeable = False  # which spares MapNetwork a comparison for each image
    return tuple(layers)


def _deep(arrays: dict[str, Array], model: Model) -> DeepNetworks:
    patches, depth = map(int, arrays[DEEP_SIZES])
    if not (model.background and 0 < patches <= _MOST_PATCHES and depth in names.PATCH_LAYERS):
        raise ValueError("unusable sizes")
    head = Head(*_checked([arrays[f"head_{name}"] for name in Head._fields], HEAD_SHAPES))
    networks = {
        part: _network(arrays, f"deep_{part}", features)
        for part, features in _DEEP_FEATURES.items()
        if f"deep_{part}_first" in arrays
    }
    return DeepNetworks(patches, depth, head, **networks)


def _class_features(bands: int, model: Model) -> tuple[str, ...]:
    looks = names.PATCH_BACKGROUND_FEATURES if model.deep else names.BACKGROUND_FEATURES
    return (*looks, *(f"band.{band + 1}" for band in range(bands)))


def _network(
    arrays: dict[str, Array], part: str, known: Sequence[str] = (), outputs: int = 1
) -> Network:
    """With its inputs in today's order. A feature that the model does not name has no weight."""
    known, own = known or _FEATURES[part], arrays[f"{part}_features"].tolist()
    if not set(own) <= set(known):
        raise _NewerFormatError
    layers = [arrays[f"{part}_{name}"] for name in Network._fields]
    stored, *rest = _checked(layers, layer_shapes(len(own), outputs))
    first = np.zeros((len(known) + 1, stored.shape[1]), np.float32)
    first[[*map(known.index, own), -1]] = stored
    return Network(first, *rest)


def _checked(layers: Sequence[Array], shapes: Sequence[tuple[int, int]]) -> list[Floats]:
    """Kernels do not check bounds, so the shapes must be exactly these."""
    weights = [np.array(layer, np.float32, order="C") for layer in layers]
    if [each.shape for each in weights] != shapes or not all(
        np.isfinite(each).all() for each in weights
    ):
        raise ValueError("unusable weights")
    return weights
