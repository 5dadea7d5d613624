"""DINOv2-small: find its files, load it once, and get the features of an image's patches.

Only this module imports PyTorch, and only `fetch` uses the network.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from segtool.errors import UsageError, extra_cure
from segtool.stages.learned.feature_names import PATCH_LAYERS
from segtool.stages.resampling import resized
from segtool.structures.arrays import Bytes, Floats

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = {
    "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
    "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}
LIBRARIES = ("torch", "transformers")
FOLDER_VARIABLE = "SEGTOOL_DINOV2"
PATCH = 14  # pixels along a side
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_LOADING = threading.Lock()


def fetch(announce: Callable[[str], object] = lambda _: None) -> Path:
    """The folder of the network's files. `announce` hears of a download. Raises UsageError."""
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        raise UsageError(f"the profile deep needs PyTorch. {extra_cure('deep')}")
    if named := os.environ.get(FOLDER_VARIABLE):
        cure = f"Put the files of {REPOSITORY} there, or unset {FOLDER_VARIABLE}."
        return _verified(Path(named).expanduser(), cure)
    import huggingface_hub as hub

    paths = [hub.try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in SHA256]
    if not all(isinstance(path, str) for path in paths):
        announce(f"Downloading {REPOSITORY} (88 MB, Apache-2.0). This happens only once.")
        try:
            paths = [hub.hf_hub_download(REPOSITORY, name, revision=REVISION) for name in SHA256]
        except Exception as error:  # The hub, its transports and the disk each have their own.
            raise UsageError(
                f"cannot download {REPOSITORY}: {str(error).partition('. ')[0].rstrip('.')}. "
                f"Run once with a connection, or set {FOLDER_VARIABLE} to a folder with its "
                f"{' and '.join(SHA256)}."
            ) from error
    folder = Path(str(paths[0])).parent
    return _verified(folder, f"Delete {folder.parents[1]}, and it will be downloaded again.")


@functools.cache
def _verified(folder: Path, cure: str) -> Path:
    """The head was fitted to exactly these weights. Others would give wrong regions silently."""
    for name, expected in SHA256.items():
        try:
            with (folder / name).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise UsageError(f"cannot read {folder / name}: {error.strerror}. {cure}") from error
        if digest != expected:
            raise UsageError(f"{folder / name} is damaged, or of another model. {cure}")
    return folder


def patch_features(pixels: Bytes, grid: tuple[int, int], depth: int) -> Floats:
    """Rows x columns x layers x features, of unit length, for the PATCH_LAYERS up to `depth`.

    `pixels` are grey or R, G and B, and are resized to so many rows and columns of patches.
    """
    with _LOADING:
        network = _load(depth)
    import torch

    image = (resized(pixels, (PATCH * grid[0], PATCH * grid[1])) - _MEAN) / _DEVIATION
    with torch.inference_mode(), contextlib.ExitStack() as afterwards:
        afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)  # It is per thread. More would make the rounding depend on -j.
        batch = torch.from_numpy(image).permute(2, 0, 1)[None].to(network.device)
        layers = torch.cat(network(batch).feature_maps).permute(2, 3, 0, 1)
        return np.ascontiguousarray(torch.nn.functional.normalize(layers, dim=-1).cpu().numpy())


@functools.cache
def _load(depth: int) -> Any:
    folder = fetch()
    import torch
    import transformers

    log = transformers.logging
    with contextlib.ExitStack() as afterwards:  # A caller in Python may have its own settings.
        afterwards.callback(log.set_verbosity, log.get_verbosity())
        afterwards.callback(log.set_tqdm_hook, log.set_tqdm_hook(_without_bar))
        log.set_verbosity_error()  # or it lists the layers that are left out
        network = transformers.Dinov2Backbone.from_pretrained(
            folder,
            use_safetensors=True,
            local_files_only=True,
            num_hidden_layers=depth,
            out_indices=[layer for layer in PATCH_LAYERS if layer <= depth],
        )
    device = torch.accelerator.current_accelerator(check_available=True)
    return network.to(device or "cpu").eval()


def _without_bar(bar: Callable[..., Any], arguments: tuple[Any], options: dict[str, Any]) -> Any:
    return bar(*arguments, **options | {"disable": True})
