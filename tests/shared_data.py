"""The public data sets that some tests need, unpacked once into a cache outside the checkout."""

import os
import tarfile
import tempfile
from pathlib import Path

import pytest

ARCHIVES = Path(os.environ.get("NECKLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
CACHE = Path(tempfile.gettempdir()) / "neckline-data"


def unavailable(reason):
    """Skip on a user's machine, but fail in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def data_set(name):
    if not (CACHE / name).exists():
        archive = ARCHIVES / f"{name}.tar.xz"
        if not archive.exists():
            unavailable(f"needs {archive.name}: set NECKLINE_DATA to the folder that holds it")
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(archive) as packed:
            packed.extractall(scratch, filter="data")
            (Path(scratch) / name).rename(CACHE / name)
    return CACHE / name
