"""Running a network: on a GPU if there is one, else on the CPU with OpenVINO."""

import sys
from functools import cache
from typing import Any, Literal

import numpy as np

from neckline.models.gpu import gpu_session
from neckline.outcome.errors import RefusedError
from neckline.outcome.threads import own_share

Precision = Literal["auto", "float32"]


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
    """Compiled for one shape of input. By default it computes in bfloat16 where the processor has it."""

    def __init__(self, onnx: bytes, shape: tuple[int, ...], batch: int = 1, precision: Precision = "auto") -> None:
        self._shape = (batch, 1, *shape)
        self._session = gpu_session(onnx, self._shape, exact=precision == "float32")
        self._request: Any = None
        if self._session:
            return
        settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
        if threads := own_share():  # pinned, the threads of every worker would sit on the same first cores
            settings |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        if precision == "float32":
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        try:
            model = _core().read_model(onnx)
            model.reshape(list(self._shape))
            self._compiled = _core().compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise RefusedError(
                "The model's network cannot be run. Train or import the model again with this release."
            ) from error

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Scores shaped (batch, outputs, *shape)."""
        return self.borrowed(values).copy()

    def borrowed(self, values: np.ndarray) -> np.ndarray:
        """The scores without a copy. The next call overwrites them."""
        values = np.ascontiguousarray(values, dtype=np.float32).reshape(self._shape)
        if self._session:
            return self._session.run(None, {self._session.get_inputs()[0].name: values})[0]
        self._request = self._request or self._compiled.create_infer_request()
        return self._request.infer(values, share_outputs=True)[0]

    def rest(self) -> None:
        """Give back the working memory until the next call, so that another network can use it."""
        if self._request:
            self._request = None
            self._compiled.release_memory()
