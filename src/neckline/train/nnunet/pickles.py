"""Reading nnU-Net's pickles without letting them run code.

NumPy's own constructors are withheld too, since they can turn bytes into object pointers. Stand-ins give plain numbers
and flat lists.
"""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neckline.outcome.errors import RefusedError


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
    with path.open("rb") as file:
        try:
            return _DataOnly(file).load()
        except Exception as error:  # damaged pickles raise errors of any kind
            raise _refusal(path, error) from error


def read_checkpoint(path: Path) -> Any:
    stand_ins = [(stand_in, name) for name, stand_in in _STAND_INS.items()]
    with path.open("rb") as file, torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
        try:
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
