"""Which vector instructions the libraries use, and how to keep them from AVX-512."""

import cv2
import numba
import numpy as np
from llvmlite import binding


def _is_avx512(feature):
    return any(name in feature.upper() for name in ("AVX512", "AVX10", "X86_V4"))


def _features():
    """Those in use, as each library names them."""
    # OpenCV puts a star before one that it chooses at run time, and a query after one that is off.
    opencv = [name.lstrip("*") for name in cv2.getCPUFeaturesLine().split() if name[-1] != "?"]
    llvm = numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
    return {
        "NumPy": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "OpenCV": opencv,
        "Numba": [name[1:] for name in llvm.split(",") if name.startswith("+")],
    }


def users_of_avx512():
    return [library for library, names in _features().items() if any(map(_is_avx512, names))]


def environment_without_avx512():
    """The libraries read these variables as they are imported."""
    off = {library: list(filter(_is_avx512, names)) for library, names in _features().items()}
    host = binding.get_host_cpu_features()
    host.update(dict.fromkeys(off["Numba"], False))
    return {
        "NPY_DISABLE_CPU_FEATURES": " ".join(off["NumPy"]),
        "OPENBLAS_CORETYPE": "Haswell",
        "OPENCV_CPU_DISABLE": ",".join(off["OpenCV"]),
        "OPENCV_IPP": "avx2",
        "NUMBA_CPU_FEATURES": host.flatten(),
    }
