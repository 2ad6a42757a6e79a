"""What is timed, and beside what."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from metrics import PEERS_PROCESS
from rtstruct import NECKLINE_PROCESS, RT_UTILS_PROCESS
from targets import RUNS

import neckline
from suite.inputs import THREE_ORGANS
from suite.sizes import PROTOCOL, Inputs

NECKLINE = sys.executable, "-m", "neckline"
FRAME_S = 1 / 60
_SUITE = Path(__file__).parent
# The libraries that a command cannot do without.
_DICOM = "typer, pydicom"
_COMPARING = f"{_DICOM}, shapely, scipy.spatial, contourpy, jinja2, PIL.Image"
_STUDYING = f"{_COMPARING}, scipy.stats, matplotlib.figure"
# OpenVINO is loaded as neckline loads it, without its telemetry.
_CONTOURING = f"{_COMPARING}, scipy.ndimage, numba, pydantic.main, neckline.models.runtime as runtime; runtime._core()"


@dataclass(frozen=True)
class Job:
    name: str
    ours: tuple
    peers: dict[str, tuple | float] = field(default_factory=dict)  # a command, or a stated number of seconds
    libraries: str = ""  # their bare import is the baseline
    amount: float = 0  # of input or output, in any unit that all sizes share
    within: bool = False  # the process times its work itself, and takes the limit as its last argument
    after: str = ""  # the job whose result it needs


def start_up_jobs(out: Path) -> list[Job]:
    names = [f"{side} {organ}" for side in ("Lt", "Rt") for organ in ("parotid", "SMG", "cochlea", "optic nerve")]
    return [
        Job("version", (*NECKLINE, "--version"), {"plastimatch": ("plastimatch", "--version")}, "typer"),
        Job("help", (*NECKLINE, "--help"), {"DCMTK": ("drtdump", "--help")}, "typer"),
        Job("names", (*NECKLINE, "names", *names), libraries="typer"),
        Job("protocols", (*NECKLINE, "protocols"), libraries="typer, numpy, pydantic.main"),
        Job("models", (*NECKLINE, "models", "list"), libraries="typer, numpy, pydantic.main"),
        Job("demo", (*NECKLINE, "demo", "-o", out / "demo"), libraries=_CONTOURING),
    ]


def function_jobs(inputs: Inputs, peers_python: Path, out: Path) -> list[Job]:
    def job(name: str, peer: str, amount: float, theirs: str = "") -> Job:
        def side(python: object, module: str, function: str) -> tuple:
            return python, _SUITE, Path(neckline.__file__).parents[1], module, function, inputs.folder, out

        peers = {peer: side(peers_python, "peers", theirs or name)}
        return Job(name, side(sys.executable, "functions", name), peers, amount=amount, within=True)

    drawn = sum(structure.mask.size for structure in inputs.kept("clinical"))
    return [
        job("read_ct", "SimpleITK", inputs.voxels),
        job("read_structures", "rt-utils", drawn),
        job("write_structures", "rt-utils", drawn),
        job("metrics", "surface-distance", drawn),
        job("margins", "SimpleITK", inputs.voxels),
        job("building_targets", "SimpleITK's margins", inputs.voxels, "margins"),
        job("resampling", "SimpleITK", inputs.voxels),
        job("pictures", "Matplotlib", drawn),
    ]


def command_jobs(inputs: Inputs, peers_python: Path, model: Path, out: Path) -> list[Job]:
    case, voxels, structures = inputs.folder, inputs.voxels, inputs.kept("clinical")
    ct, clinical, drawn = case / "ct", case / "clinical.dcm", sum(structure.mask.size for structure in structures)
    plastimatch = "plastimatch", "convert", "--input", clinical, "--referenced-ct", ct, "--xor-contours"

    def job(name: str, arguments: tuple, peers: dict, libraries: str, amount: float) -> Job:
        return Job(name, (*NECKLINE, *arguments, "-o", out / name), peers, libraries, amount)

    def convert(format: str, theirs: tuple, libraries: str, amount: float) -> Job:
        arguments = "convert", clinical, "--ct", ct, "--format", format
        return job(f"convert_{format}", arguments, {"plastimatch": (*plastimatch, *theirs)}, libraries, amount)

    def measuring(test: str, names: list[str]) -> dict:
        pairs = [name for name in names for _ in range(2)]
        return {"rt-utils, surface-distance": (peers_python, "-c", PEERS_PROCESS, ct, clinical, case / test, *pairs)}

    one_file, each_file = ("--output-ss-img", out / "masks.mha"), ("--output-prefix", out / "masks", "--prefix-format")
    readers = {
        "plastimatch": (*plastimatch, *one_file),
        "rt-utils": (peers_python, "-c", RT_UTILS_PROCESS, "read", case, out),
    }
    everyone = measuring("test.dcm", [structure.name for structure in structures])
    three = measuring("three.dcm", THREE_ORGANS)
    tumour = "targets", ct, "--structures", case / "gtv.dcm", "--anatomy-model", "built-in"
    staged = "--protocol", PROTOCOL, "--site", RUNS[PROTOCOL][0], "--t-category", 3
    caching = {"plastimatch": (*plastimatch, *each_file, "nii.gz")}
    scrolling = sys.executable, _SUITE / "scrolling.py", out / "study"
    return [
        Job("read_rtstruct", (sys.executable, "-c", NECKLINE_PROCESS, "read", case, out), readers, "pydicom", drawn),
        convert("rtstruct", ("--output-dicom", out / "dicom"), _DICOM, drawn),
        convert("seg", one_file, f"{_DICOM}, highdicom", drawn),
        convert("nifti", (*each_file, "nii.gz"), f"{_DICOM}, nibabel", voxels * len(structures)),
        convert("nrrd", (*each_file, "nrrd"), f"{_DICOM}, nrrd", voxels * len(structures)),
        job("contour", ("contour", ct, "--model", "built-in"), {}, _CONTOURING, voxels),
        job("targets_protocol", (*tumour, *staged), {}, _CONTOURING, voxels),
        job("targets_model", (*tumour, "--model", model), {}, _CONTOURING, voxels),
        job("compare", ("compare", clinical, case / "test.dcm", "--ct", ct), everyone, _COMPARING, drawn),
        job(
            "compare_3",
            ("compare", clinical, case / "three.dcm"),
            three,
            _COMPARING,
            drawn,
        ),
        job(
            "study",
            ("study", case / "study", "--reference", "clinical"),
            everyone,
            _STUDYING,
            drawn,
        ),
        job("dataset", ("dataset", case / "archive"), caching, _COMPARING, drawn),
        Job("scrolling", scrolling, {"a frame at 60 Hz": FRAME_S}, amount=voxels, within=True, after="study"),
    ]
