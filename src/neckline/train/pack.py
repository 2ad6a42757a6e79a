"""The training cache: all cases in one compact file, which needs only NumPy to read and holds no identifiers."""

import hashlib
import json
from dataclasses import asdict, dataclass
from itertools import repeat
from pathlib import Path

import numpy as np

from neckline.io.arrays import open_arrays
from neckline.io.guards import refusing
from neckline.models.bundle import Output, Triple
from neckline.outcome.errors import RefusedError
from neckline.train.recipe import Recipe

PACK_FORMAT = 2  # the first had no folds
# A byte per voxel: steps of 3 HU in soft tissue, and coarser ones towards air and bone.
HU_OF_CODE = np.interp(np.arange(256), [0, 36, 186, 255], [-1024, -200, 250, 1400]).astype(np.float32)
_CODE_OF_HU = np.interp(np.arange(-1024, 1401), HU_OF_CODE, np.arange(256)).round().astype(np.uint8)
_ARRAYS = ("codes", "bits", "known", "spacing_mm")


def hu_codes(hu: np.ndarray) -> np.ndarray:
    return _CODE_OF_HU[np.rint(np.clip(hu, -1024, 1400)).astype(np.int16) + 1024]


@dataclass(frozen=True, eq=False)
class PackedCase:
    """Array axes run superior, posterior, left."""

    codes: np.ndarray  # (z, y, x), indices into HU_OF_CODE
    bits: np.ndarray  # (bytes, z, y, x), a bit per structure, lowest first
    known: np.ndarray  # (structures, z): whether a slice tells where the structure is and is not
    spacing_mm: np.ndarray
    fold: int = -1  # the same for all cases of a patient; -1 is never left out

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {key: getattr(self, key) for key in _ARRAYS}

    def mask(self, structure: int) -> np.ndarray:
        return self.bits[structure // 8] >> (structure % 8) & 1 > 0


@dataclass(frozen=True, eq=False)
class Pack:
    recipe: Recipe
    outputs: tuple[Output, ...]
    reach_mm: tuple[Triple, Triple]
    cases: tuple[PackedCase, ...]

    @property
    def names(self) -> list[str]:
        return [output.name for output in self.outputs]

    def data_sha256(self) -> str:
        digest = hashlib.sha256(json.dumps(self.names).encode())
        for case in self.cases:
            for array in case.arrays.values():
                digest.update(array.tobytes())
            if case.fold >= 0:
                digest.update(str(case.fold).encode())
        return digest.hexdigest()

    def write(self, path: Path) -> None:
        header = {
            "format": PACK_FORMAT,
            "recipe": asdict(self.recipe),
            "outputs": [asdict(output) for output in self.outputs],
            "reach_mm": self.reach_mm,
            "cases": len(self.cases),
            "folds": [case.fold for case in self.cases],
        }
        arrays = {f"{at}.{key}": array for at, case in enumerate(self.cases) for key, array in case.arrays.items()}
        np.savez_compressed(path, header=json.dumps(header), **arrays)  # type: ignore[arg-type]


def read_pack(path: Path) -> Pack:
    with refusing("The pack is damaged, or is no pack. Make it again with `neckline train pack`."):
        with open_arrays(path) as file:
            header = json.loads(str(file["header"]))
            if header["format"] > PACK_FORMAT:
                raise RefusedError(f"The pack has format {header['format']}, from a later release. Upgrade neckline.")
            folds = header["folds"] if "folds" in header else repeat(-1, header["cases"])
            cases = tuple(
                PackedCase(**{key: file[f"{at}.{key}"] for key in _ARRAYS}, fold=fold) for at, fold in enumerate(folds)
            )
        outputs = tuple(Output(**output) for output in header["outputs"])
        if not (cases and all(_fits(case, len(outputs)) for case in cases)):
            raise ValueError("The arrays do not belong together.")
        return Pack(Recipe.restored(header["recipe"]), outputs, header["reach_mm"], cases)


def _fits(case: PackedCase, structures: int) -> bool:
    shapes = case.bits.shape, case.known.shape, case.spacing_mm.shape
    return shapes == ((-(-structures // 8), *case.codes.shape), (structures, len(case.codes)), (3,))
