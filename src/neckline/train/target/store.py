"""What is slow to make, kept on disk under a hash of all that it came from, so that a second run finds it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neckline import __version__
from neckline.dataset.voxels import read_voxels, write_voxels
from neckline.geometry import Origin, Scan, Structure
from neckline.io.arrays import read_array
from neckline.io.guards import refusing
from neckline.models.perceptron import Perceptron
from neckline.outcome.reading import read_bytes
from neckline.outcome.whole import UNFINISHED_PREFIX, replacing
from neckline.segment.anatomy import Anatomy
from neckline.train.target.costs import flat, layers_of
from neckline.train.target.fitting import fit
from neckline.train.target.recipe import Recipe, Setting

_DAMAGED = "A file in the training's cache is damaged. Delete that folder and run again."
_ENDINGS = (".anatomy.npz", ".anatomy.json", ".fit.npy")


@dataclass(frozen=True, eq=False)
class StoredAnatomy:
    scan: Scan
    known: dict[str, Structure]
    outside_scan: frozenset[str]


@dataclass(frozen=True)
class Store:
    folder: Path

    def anatomy(
        self, scan: Scan, supplied: Mapping[str, Structure], models: Sequence[str], make: Callable[[], Anatomy]
    ) -> Callable[[], StoredAnatomy]:
        """A function that reads it back. `models` are the hashes of those that `make` runs."""
        grid, facts = scan.grid, [models, [(name, each.box, each.origin) for name, each in sorted(supplied.items())]]
        arrays = [scan.hu, grid.slice_origins_mm, grid.row_step_mm, grid.column_step_mm]
        key = _hash(facts, [*arrays, *(each.mask for _, each in sorted(supplied.items()))])
        voxels, index = (self.folder / f"{key}{ending}" for ending in _ENDINGS[:2])
        if not (voxels.exists() and index.exists()):
            anatomy = make()
            with replacing(voxels) as beside:
                write_voxels(beside, scan, list(anatomy.known.values()))
            origins = {name: each.origin for name, each in anatomy.known.items()}
            with replacing(index) as beside:
                beside.write_text(json.dumps([origins, sorted(anatomy.outside_scan)]), encoding="utf-8")

        def read() -> StoredAnatomy:
            with refusing(_DAMAGED):
                origins, outside = json.loads(read_bytes(index))
            stored, known = read_voxels(voxels, {name: [at] for at, name in enumerate(origins)})
            placed = {name: replace(each, grid=grid, origin=Origin(origins[name])) for name, each in known.items()}
            return StoredAnatomy(Scan(stored.hu, grid), placed, frozenset(outside))

        return read

    def fit(self, inputs: np.ndarray, inside: np.ndarray, setting: Setting, recipe: Recipe) -> list[Perceptron]:
        facts = [setting, recipe.features, recipe.learning, recipe.grid.epochs, recipe.seed]
        path = self.folder / f"{_hash(facts, [inputs, inside])}{_ENDINGS[2]}"
        if not path.exists():
            networks = fit(inputs, inside, setting, recipe)
            with replacing(path) as beside:
                np.save(beside, np.stack([flat(network.layers) for network in networks]))
        with refusing(_DAMAGED), path.open("rb") as stream:
            rows = read_array(stream, path.stat().st_size)
            sizes = [inputs.shape[1], *setting.widths, 2]
            return [Perceptron(tuple(layers_of(row, sizes)), recipe.learning.activation) for row in rows]

    def clear(self) -> None:
        """Only what was written here, and the folder if nothing else is in it."""
        for path in self.folder.glob("*"):
            if path.name.endswith(_ENDINGS) or path.name.startswith(UNFINISHED_PREFIX):
                path.unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()


def _hash(facts: object, arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256(repr([__version__, facts]).encode())
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
