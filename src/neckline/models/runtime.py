"""Running a network on the CPU, with OpenVINO."""

import sys
from functools import cache
from typing import Any

import numpy as np

from neckline.outcome.errors import RefusedError


@cache
def _core() -> Any:
    # Importing openvino loads its model converter, which sends a telemetry event. A None entry makes those imports
    # fail, which openvino allows for.
    blocked = [name for name in ("openvino.tools", "openvino_telemetry") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        for name in blocked:
            del sys.modules[name]
    return openvino.Core()


class Network:
    """Compiled for one shape of input. It computes in bfloat16 where the processor has it, else in float32."""

    def __init__(self, onnx: bytes, shape: tuple[int, ...], batch: int = 1) -> None:
        self._shape = (batch, 1, *shape)
        try:
            model = _core().read_model(onnx)
            model.reshape(list(self._shape))
            self._compiled = _core().compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
        except RuntimeError as error:
            raise RefusedError("The model's network cannot be run. Train the model again with this release.") from error

    def __call__(self, hu: np.ndarray) -> np.ndarray:
        """Logits shaped (batch, outputs, *shape)."""
        return self._compiled(np.ascontiguousarray(hu, dtype=np.float32).reshape(self._shape))[0]
