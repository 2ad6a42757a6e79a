"""Starting from a finished model: its exported weights, back in a network that can be trained."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from neckline.anatomy.catalogue import mirror_name
from neckline.io.guards import refusing
from neckline.models.bundle import BUILT_IN, BUNDLE_FORMATS, DESCRIPTION_NAME, Member, View, learned_names
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import MAX_WEIGHTS_BYTES, read_bytes, read_object
from neckline.train.network import UNet
from neckline.train.recipe import Part, Recipe


@dataclass(frozen=True, eq=False)
class _Source:
    """An exported network."""

    names: list[str]
    view: View
    spacing_mm: list[float]
    windows_hu: list[tuple[float, ...]]
    layers: list[list[np.ndarray]]  # each convolution's kernel and any bias, in the order in which they run
    widths: list[int]
    flat_levels: int


def started(recipe: Recipe, part: Part, names: list[str]) -> UNet:
    """Until it is trained, it predicts as the model does. Outputs that the model lacks start afresh."""
    stage, sources = recipe.stages[part.stage], _sources(str(recipe.start_from))
    network = UNet(stage, len(names), part.view, recipe.windows_hu, folded=True)
    *body, head = _convolutions(network)
    shapes = [[tuple(weight.shape) for weight in layer.parameters()] for layer in body]
    fitting = [
        source
        for source in sources
        if source.view == part.view
        and np.allclose(source.spacing_mm, stage.spacing_mm)
        and np.array_equal(np.float32(source.windows_hu), np.float32(recipe.windows_hu))  # type: ignore[arg-type]
        and shapes == [[weight.shape for weight in layer] for layer in source.layers[:-1]]
    ]
    if not fitting:
        offered = dict.fromkeys(
            f"{s.view} at spacing_mm = {s.spacing_mm} with widths = {s.widths} and flat_levels = {s.flat_levels}"
            for s in sources
        )
        raise RefusedError(
            f"Stage {part.stage + 1} of the recipe is unlike those of the model to start from, which are: "
            f"{'; '.join(offered)}. Use those, with that model's blocks and windows_hu, or leave out start_from."
        )
    source = fitting[(part.fold or 0) % len(fitting)]
    with torch.no_grad():
        for layer, weights in zip(body, source.layers, strict=False):
            for ours, theirs in zip(layer.parameters(), weights, strict=True):
                ours.copy_(torch.from_numpy(theirs))
        for ours, theirs in zip(head.parameters(), source.layers[-1], strict=True):
            for row, name in enumerate(names):
                # The left's output is a better start for the right than nothing is.
                found = [source.names.index(each) for each in (name, mirror_name(name)) if each in source.names]
                if found:
                    ours[row] = torch.as_tensor(theirs[found[0]])
    return network


def _convolutions(network: UNet) -> list[nn.Module]:
    """In the order in which they run."""
    rising = [block for pair in zip(network.ups[::-1], network.merges[::-1], strict=True) for block in pair]
    blocks = [network.stem, *network.downs, *rising, network.head]
    return [layer for block in blocks for layer in block.modules() if isinstance(layer, nn.modules.conv._ConvNd)]


def _sources(model: str) -> list[_Source]:
    """Read without `read_bundle`, since training from a pack runs on machines without pydantic."""
    folder, sources = BUILT_IN if model == "built-in" else Path(model), []
    with refusing(
        f"Cannot start from '{folder.name}': it is not a whole model. Give the folder that "
        "`neckline train organs` wrote, or `built-in`."
    ):
        content = read_object(folder / DESCRIPTION_NAME)
        if content["format"] not in BUNDLE_FORMATS:
            raise RefusedError(f"The model has format {content['format']}, from a later release. Upgrade neckline.")
        names = learned_names([output["name"] for output in content["outputs"]], content.get("one_sided", False))
        for stage in content["stages"]:
            for entry in (stage, *stage.get("others", ())):
                member = Member(entry["network"], entry["sha256"], entry.get("view", "3d"))
                data = read_bytes(folder / member.network, MAX_WEIGHTS_BYTES)
                if hashlib.sha256(data).hexdigest() != member.sha256:
                    raise ValueError("the checksum differs")
                sources.append(_source(onnx.load_from_string(data).graph, names, member.view, stage["spacing_mm"]))
    return sources


def _source(graph: onnx.GraphProto, names: list[str], view: View, spacing_mm: list[float]) -> _Source:
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    windows, layers, ups = [], [], []
    for node in graph.node:
        if node.op_type == "Constant":
            values[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type in ("Cast", "Identity") and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]]
        elif node.op_type == "Clip":
            windows.append(tuple(float(values[name]) for name in node.input[1:]))
        elif node.op_type in ("Conv", "ConvTranspose"):
            layers.append([values[name].astype(np.float32) for name in node.input[1:]])
            if node.op_type == "ConvTranspose":
                ups.append(layers[-1][0].shape)
    widths = [ups[-1][1], *(shape[0] for shape in reversed(ups))]
    return _Source(names, view, spacing_mm, windows, layers, widths, sum(shape[2] == 1 for shape in ups))
