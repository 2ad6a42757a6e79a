"""Reading nnU-Net's pickles without letting them run code.

NumPy's own constructors are withheld too, since they can turn bytes into object pointers. Stand-ins give plain numbers
and flat lists.
"""

import io
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neckline.io.zips import swells
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes

_MOST_PICKLE_BYTES = 64_000_000  # plans hold a few kB for each training case


class _Kind:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple) -> None:
        self.byte_order = state[1]

    def values(self, raw: bytes | list) -> list:
        if isinstance(raw, list):
            return raw
        if not re.fullmatch(r"[biufUS]\d+", self.code):
            raise pickle.UnpicklingError(f"NumPy values of type {self.code}")
        return np.frombuffer(raw, self.byte_order + self.code).tolist()


class _Array(list):
    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: tuple) -> None:
        self.extend(state[-3].values(state[-1]))


_STAND_INS: dict[str, Any] = {"numpy.dtype": _Kind, "numpy.ndarray": _Array} | {
    f"numpy.{core}.{name}": stand_in
    for core in ("core", "_core")  # renamed in NumPy 2
    for name, stand_in in {
        "multiarray._reconstruct": _Array,
        "multiarray.scalar": lambda kind, raw: kind.values(raw)[0],
        "numeric._frombuffer": lambda raw, kind, *_: kind.values(raw),
    }.items()
}


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if found := (_STAND_INS | {"collections.OrderedDict": OrderedDict}).get(f"{module}.{name}"):
            return found
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")


def read_pickle(path: Path) -> Any:
    data = read_bytes(path, _MOST_PICKLE_BYTES)
    try:
        # The unpickler sets memory aside for any length or slot that is stated. This pass checks the lengths too.
        if any(code.name.endswith("PUT") and slot > len(data) for code, slot, _ in pickletools.genops(data)):  # type: ignore[operator]
            raise pickle.UnpicklingError("a slot beyond the end")
        return _DataOnly(io.BytesIO(data)).load()
    except Exception as error:  # damaged pickles raise errors of any kind
        raise _refusal(path, error) from error


def read_checkpoint(path: Path) -> Any:
    stand_ins = [(stand_in, name) for name, stand_in in _STAND_INS.items()]
    with path.open("rb") as file, torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
        try:
            if file.read(4) == b"PK\3\4" and swells(zipfile.ZipFile(file)):
                raise pickle.UnpicklingError("it unpacks to far more than weights do")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:
            raise _refusal(path, error) from error


def _refusal(path: Path, error: Exception) -> RefusedError:
    if called := re.search(r"GLOBAL ([\w.]+)", str(error)):
        return RefusedError(
            f"{path.name} holds more than data: loading it would call {called[1]}, so it was not loaded. "
            "Ask its authors for a file as nnU-Net saves it."
        )
    return RefusedError(f"{path.name} is damaged, or was not saved by nnU-Net. Copy it again.")
