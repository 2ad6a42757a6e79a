"""The run record, `run.json`: enough to trace a result, and nothing that names a patient."""

import json
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from neckline import __version__
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.reading import read_object

RECORD_NAME = "run.json"
RECORD_FORMAT = 1
_LIBRARIES = ("numpy", "scipy", "pydicom", "nibabel", "highdicom", "contourpy", "numba", "openvino", "torch")


@dataclass
class RunRecord:
    command: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)  # hashes and sizes, never paths
    models: list[dict[str, Any]] = field(default_factory=list)
    structures: list[dict[str, Any]] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)  # what is particular to the command
    findings: list[Finding] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] = round(time.perf_counter() - start, 3)

    def write(self, folder: Path) -> None:
        """Write the record last: it lists the files beside it, which marks them as ours to replace."""
        libraries = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)}
        content = {
            "format": RECORD_FORMAT,
            "versions": {"neckline": __version__, "python": platform.python_version(), **libraries},
            **asdict(self),
            "findings": [asdict(finding) for finding in most_urgent_first(self.findings)],
            "outputs": sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()),
        }
        (folder / RECORD_NAME).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none, or one that is damaged."""
    try:
        record = read_object(folder / RECORD_NAME)
        results = record.get("results", {})
        is_sound = isinstance(results.get("recipe", {}), dict) and isinstance(record.get("outputs", []), list)
    except (OSError, ValueError, AttributeError):
        return {}
    return record if is_sound else {}


def recorded_outputs(folder: Path) -> set[Path]:
    """The files in `folder` that an earlier run wrote; none if it has no record of ours."""
    try:
        paths = [Path(name) for name in [*read_record(folder)["outputs"], RECORD_NAME]]
    except (KeyError, TypeError):
        return set()
    return set() if any(path.anchor or ".." in path.parts for path in paths) else {folder / path for path in paths}


def is_as_written(folder: Path) -> bool:
    """Whether no file of the result was removed, or saved after its record."""
    try:
        written = (folder / RECORD_NAME).stat().st_mtime_ns
        return all(path.stat().st_mtime_ns <= written for path in recorded_outputs(folder))
    except OSError:
        return False
