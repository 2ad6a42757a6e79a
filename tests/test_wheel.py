"""What the wheel holds. `scripts/check_install.py` installs and runs it."""

import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
KINDS = {".py", ".typed", ".toml", ".json", ".md", ".onnx", ".npz", ".gz", ".html", ".css", ".js", ".service"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [path] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("wheel")), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_it_holds_every_file_of_the_package_and_nothing_else(wheel):
    files = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files}
    assert {Path(name).suffix for name in packed} <= KINDS


def test_its_names_fit_windows(wheel):
    names = wheel.namelist()
    assert len({name.casefold() for name in names}) == len(names)
    assert max(map(len, names)) < 80


def test_the_base_installation_asks_for_nothing_heavy(wheel):
    [metadata] = [name for name in wheel.namelist() if name.endswith("/METADATA")]
    needs = map(Requirement, message_from_bytes(wheel.read(metadata)).get_all("Requires-Dist"))
    base = {need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})}
    assert "openvino" in base
    assert not base & {"torch", "onnx", "onnxruntime-gpu", "dask", "distributed"}
