"""NIfTI and NRRD files as arrays with a grid."""

from __future__ import annotations

import gzip
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neckline.geometry import Grid, Scan
from neckline.geometry.regrid import is_nearly_regular
from neckline.io.guards import MAX_COORDINATE_MM, MAX_HEADER_BYTES, check_count, check_shape, refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import plain_file

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSED_AXES = [2, 1, 0, 3]  # both formats name the fastest axis first
_MM_PER_UNIT = {"": 1, "unknown": 1, "mm": 1, "cm": 10, "m": 1000, "meter": 1000, "um": 1e-3, "micron": 1e-3}
_NRRD_SPACES = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_MOST_INFLATION = 1032  # of any gzip stream
_FORMS_AGREE_MM = 1.0  # a quaternion in single precision is this rough across a scan


@dataclass(frozen=True, eq=False)
class Volume:
    layers: np.ndarray  # (layer, slice, row, column), as stored
    grid: Grid
    slope: float = 1.0
    intercept: float = 0.0
    notes: Mapping[str, Any] = field(default_factory=dict)  # NRRD's fields; of NIfTI, `content` alone
    nifti_header: Any = None


def read_volume(path: Path, what: str) -> Volume:
    """`what` names the file in messages, as the subject of a sentence."""
    with refusing(f"{what} is cut short, damaged, or not the format that its name says. Export or copy it again."):
        plain_file(path)
        volume = _read_nrrd(path, what) if path.suffix.lower() == ".nrrd" else _read_nifti(path, what)
    if volume.layers.dtype.kind not in "iuf":
        raise RefusedError(f"{what} holds colours or complex numbers. Export it with one plain number per voxel.")
    return volume


def write_scan(scan: Scan, path: Path) -> None:
    """As NIfTI or NRRD, by the ending of `path`."""
    write_volume(scan.hu, scan.grid, path)


def write_volume(values: np.ndarray, grid: Grid, path: Path, *, like: Any = None, content: str = "") -> None:
    """`like` is the header of a NIfTI file on the same grid, whose geometry is then copied to the bit."""
    if not is_nearly_regular(grid):
        raise RefusedError("NIfTI and NRRD cannot hold unevenly spaced slices. Write DICOM instead.")
    affine = grid.affine[:, _REVERSED_AXES]
    if path.suffix.lower() == ".nrrd":
        _write_nrrd(values.T, affine, path, content)
    else:
        _write_nifti(values.T, _RAS_TO_LPS @ affine, path, like, content)


def is_sheared(affine: np.ndarray) -> bool:
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() > 1e-3)


def _read_nifti(path: Path, what: str) -> Volume:
    import nibabel

    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        is_second_version = stream.read(8)[4:7] == b"n+2"
        stream.seek(0)
        kind: Any = nibabel.Nifti2Header if is_second_version else nibabel.Nifti1Header
        # Unchecked, because nibabel's check mends a header by guessing.
        header = kind(stream.read(kind.sizeof_hdr), check=False)
        if header["magic"] != kind.single_magic:
            raise ValueError("Not a single NIfTI file.")
        shape = header.get_data_shape()
        _check_dimensions(shape, what)
        grid = _grid(_RAS_TO_LPS @ _nifti_affine(header, what), header.get_xyzt_units()[0], shape, what)
        offset = header.get_data_offset()
        if offset > MAX_HEADER_BYTES or not _can_hold(
            path, offset + math.prod(shape) * header.get_data_dtype().itemsize
        ):
            raise ValueError("The file's size does not fit its header.")
        stored = np.empty((int(np.prod(shape[3:])), *grid.shape), dtype=header.get_data_dtype())
        stream.seek(max(offset, kind.single_vox_offset))
        if any(stream.readinto(plane.data) != plane.nbytes for layer in stored for plane in layer):
            raise EOFError("The voxels end early.")
        stream.read(1)  # makes gzip compare its checksum
    slope, intercept = header.get_slope_inter()
    notes = {"content": header["descrip"].item().decode("latin-1")}
    return Volume(stored, grid, slope or 1.0, intercept or 0.0, notes, header)


def _can_hold(path: Path, size: int) -> bool:
    """gzip would pass over a tail of zeros a byte at a time."""
    own = path.stat().st_size
    return size / _MOST_INFLATION <= own <= 1.2 * size + 2**20 if path.suffix.lower() == ".gz" else size <= own


def _nifti_affine(header: Any, what: str) -> np.ndarray:
    from nibabel import aff2axcodes

    header = header.copy()
    header["pixdim"][0] = header["pixdim"][0] or 1  # the standard reads 0 as 1
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and qform is None:
        raise _no_orientation(what)
    if sform is not None and qform is not None:
        # A qform cannot hold a gantry tilt, so then only its origin and its sides can be compared.
        reach = np.zeros(3) if is_sheared(sform) else np.array(header.get_data_shape()[:3])
        apart = np.abs(sform - qform) @ [*reach, 1]
        if apart.max() > _FORMS_AGREE_MM or aff2axcodes(sform) != aff2axcodes(qform):
            raise RefusedError(
                f"{what} states two different orientations or positions (qform and sform), so left and right are "
                "uncertain. Convert it from DICOM again, or clear the wrong one."
            )
    return qform if sform is None else sform


def _read_nrrd(path: Path, what: str) -> Volume:
    from neckline.io import nrrd_data

    with path.open("rb") as stream:
        header = nrrd_data.read_header(stream)
        if "data file" in header or "datafile" in header:
            raise RefusedError(f"{what} keeps its voxels in another file. Save it as a single .nrrd file.")
        affine, spatial = _nrrd_affine(header, what)
        order = [*spatial, *(axis for axis in range(header["dimension"]) if axis not in spatial)]
        shape = header["sizes"][order].tolist()
        _check_dimensions(shape, what)
        units = set(header.get("space units", [""])[:3])
        grid = _grid(affine, units.pop() if len(units) == 1 else "mixed", shape, what)
        stored = nrrd_data.read_voxels(header, stream, path.stat().st_size)
    return Volume(stored.transpose(order).T.reshape(-1, *grid.shape), grid, notes=header)


def _nrrd_affine(header: Mapping[str, Any], what: str) -> tuple[np.ndarray, list[int]]:
    """The matrix from the file's spatial indices to LPS, and which of its axes those are."""
    # Slicer's first segmentation files name no space. They are RAS, and place index 0 of the uncropped image.
    first_slicer = "space" not in header and "Segmentation_Extent" in header
    signs = _NRRD_SPACES.get("ras" if first_slicer else header.get("space", "").lower())
    if signs is None or "space directions" not in header or "space origin" not in header:
        raise _no_orientation(what)
    directions = np.array(header["space directions"], dtype=float)[:, :3]
    spatial = np.flatnonzero(np.nan_to_num(directions).any(axis=1)).tolist()
    if len(spatial) != 3:
        raise RefusedError(f"{what} is not a three-dimensional image. Export the whole volume.")
    start = np.array(header["Segmentation_Extent"].split()[::2], dtype=float) if first_slicer else np.zeros(3)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*directions[spatial], header["space origin"][:3] + start @ directions[spatial]])
    return np.diag([*signs, 1]) @ affine, spatial


def _check_dimensions(shape: Any, what: str) -> None:
    if len(shape) < 3:
        raise RefusedError(f"{what} is not a three-dimensional image. Export the whole volume.")
    check_shape(shape, what)
    check_count(math.prod(shape[3:]), what)


def _grid(affine: np.ndarray, unit: str, shape: Any, what: str) -> Grid:
    if unit not in _MM_PER_UNIT:
        raise RefusedError(f"{what} gives its lengths in an unknown unit. Save it in millimetres.")
    affine = np.diag([*[_MM_PER_UNIT[unit]] * 3, 1]) @ affine
    if not (np.abs(affine) < MAX_COORDINATE_MM).all() or abs(np.linalg.det(affine)) < 1e-6:
        raise RefusedError(f"{what} has an impossible voxel size or position. Convert it from DICOM again.")
    return Grid.from_affine(affine[:, _REVERSED_AXES], shape[2::-1])


def _no_orientation(what: str) -> RefusedError:
    return RefusedError(
        f"{what} does not state its orientation and position in the patient, so left and right are unknown. "
        "Convert it from DICOM again."
    )


def _write_nifti(values: np.ndarray, ras: np.ndarray, path: Path, like: Any, content: str) -> None:
    import nibabel

    image = (nibabel.Nifti2Image if isinstance(like, nibabel.Nifti2Header) else nibabel.Nifti1Image)(values, None)
    header = image.header
    if like is None:
        header.set_qform(ras, code=0 if is_sheared(ras) else "scanner")
        header.set_sform(ras, code="scanner")
        header.set_xyzt_units("mm")
    else:
        for key in header:
            if key.startswith(("pixdim", "xyzt", "qform", "sform", "quatern", "qoffset", "srow")):
                header[key] = like[key]
    header["descrip"] = content
    image.to_filename(path)


def _write_nrrd(values: np.ndarray, lps: np.ndarray, path: Path, content: str) -> None:
    import nrrd

    header = {
        "space": "left-posterior-superior",
        "space directions": lps[:3, :3].T,
        "space origin": lps[:3, 3],
        "kinds": ["domain"] * 3,
        **({"content": content} if content else {}),
    }
    nrrd.write(str(path), values, header, compression_level=1)
