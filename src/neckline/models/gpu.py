"""Running a network on an NVIDIA GPU, with ONNX Runtime from the `gpu` extra."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

PROVIDER = "CUDAExecutionProvider"
_ONLY_FATAL = 4


def gpu_session(onnx: bytes, shape: tuple[int, ...], exact: bool) -> Any:
    """None unless a GPU has just run the network on that shape: it may lack the libraries, or the memory."""
    if not _has_gpu() or PROVIDER not in _onnxruntime().get_available_providers():
        return None
    try:
        providers = [(PROVIDER, {"use_tf32": int(not exact)})]
        session = _onnxruntime().InferenceSession(onnx, providers=providers, enable_fallback=False)
        if session.get_providers()[0] != PROVIDER:
            return None
        session.run(None, {session.get_inputs()[0].name: np.zeros(shape, np.float32)})
    except Exception:  # its errors share no narrower class
        return None
    return session


@cache
def _has_gpu() -> bool:
    """The driver is asked, so that other machines need not import ONNX Runtime."""
    if not find_spec("onnxruntime"):
        return False
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


@cache
def _onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it starts to report on being imported, before it can be told not to
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_ONLY_FATAL)
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
    return onnxruntime
