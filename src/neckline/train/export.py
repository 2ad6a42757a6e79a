"""A trained network as an ONNX file."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from neckline.train.network import UNet


def to_onnx(network: UNet) -> bytes:
    buffer = io.BytesIO()
    free_axes = {2: "z", 3: "y", 4: "x"} if len(network.multiple) == 3 else {0: "slices", 2: "rows", 3: "columns"}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The tracing exporter needs no further packages, and records no paths of this machine in the file.
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, 1, *network.multiple),),
            buffer,  # type: ignore[arg-type]
            input_names=["hu"],
            output_names=["logits"],
            dynamic_axes={"hu": free_axes, "logits": free_axes},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _store_as_float16(model.graph)
    return model.SerializeToString()


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file. Runtimes fold the casts back to float32 on loading."""
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.ndim > 1 and np.abs(values).max() < np.finfo(np.float16).max:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.float16"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
