"""Small scans and shapes with known answers, and files made from them."""

import subprocess
from itertools import permutations, product

import numpy as np
import pydicom
from hypothesis import strategies as st

from neckline.geometry import Grid, Scan, Structure, StructureSet
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.outlines import outlines_of
from neckline.geometry.regrid import turned
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.formats import StructureFormat
from neckline.io.structures import write_structures

GRID = Grid.axial((6, 14, 17), (2.5, 0.8, 1.1), (-9.3, 20.7, -104.0))
TURNS = [
    (axes, [axis for axis in range(3) if flips[axis]])
    for axes in permutations(range(3))
    for flips in product((False, True), repeat=3)
]


def scan_on(grid=GRID):
    return Scan(np.random.default_rng(0).integers(-1024, 3000, grid.shape).astype(np.int16), grid)


def grid_at(heights, grid=GRID):
    origins = np.array([[*grid.slice_origins_mm[0, :2], height] for height in heights])
    return Grid(origins, grid.row_step_mm, grid.column_step_mm, grid.rows, grid.columns)


def tilted(grid=GRID, degrees=20):
    angle = np.radians(degrees)
    row_step = grid.spacing_mm[1] * np.array([0, np.cos(angle), -np.sin(angle)])
    return Grid(grid.slice_origins_mm, row_step, grid.column_step_mm, grid.rows, grid.columns)


def in_order(values, axes, flipped, grid=GRID):
    """The same voxels, stored in another order."""
    return np.flip(values, flipped).transpose(axes), turned(grid, axes, flipped)


def hook(name="Hook", grid=GRID, **details):
    """No turn or mirror maps it onto itself."""
    mask = np.zeros(grid.shape, dtype=bool)
    mask[1:4, 2:4, 3:5] = mask[1, 2:9, 3:5] = mask[1, 8, 3:12] = True
    return Structure.from_mask(name, grid, mask, **details)


def bullseye(name="Bullseye", grid=GRID):
    """A ring, an island in its hole, and a hole in the island."""
    mask = np.zeros(grid.shape, dtype=bool)
    for depth in range(4):
        mask[2:4, 1 + depth : 12 - depth, 2 + depth : 14 - depth] = depth % 2 == 0
    return Structure.from_mask(name, grid, mask)


def noise(name="Noise", grid=GRID, seed=1, share=0.55):
    return Structure.from_mask(name, grid, np.random.default_rng(seed).random(grid.shape) < share)


def re_exported(structure, step_mm=1.0):
    """As a planning system may give it back: other points, rounded, and without its marks."""
    outlines = []
    for outline in outlines_of(structure):
        ring = np.vstack([outline, outline[:1]])
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(ring, axis=0), axis=1))]
        places = np.linspace(0, along[-1], max(6, int(along[-1] / step_mm)), endpoint=False)
        outlines.append(np.stack([np.interp(places, along, axis) for axis in ring.T], axis=1).round(1))
    return structure_from_outlines(structure.name, structure.grid, outlines)


def whole(structure):
    return structure.mask_in(structure.grid.whole)


def same_voxels(first, second):
    return np.array_equal(whole(first), whole(second))


def codes(findings):
    return [finding.code for finding in findings]


def series_in(folder, scan=None):
    """Write a CT series and return its files, in slice order."""
    write_ct_series(scan or scan_on(), folder, patient_name="Doe^Jane", patient_id="P123", description="Neck")
    return sorted(folder.iterdir())


def dicom_ct(folder, grid=GRID):
    series_in(folder, scan_on(grid))
    return read_ct(folder)


def edit(paths, **attributes):
    """Set attributes in DICOM files; `...` removes one."""
    for path in paths:
        dataset = pydicom.dcmread(path)
        for keyword, value in attributes.items():
            dataset.pop(keyword, None) if value is ... else setattr(dataset, keyword, value)
        dataset.save_as(path)


def written(folder, ct, *structures, format="rtstruct", **options):
    """Write structures and return the path to read them from."""
    write_structures(StructureSet(ct.scan.grid, structures), ct, folder, StructureFormat(format), **options)
    return folder / {"rtstruct": "rtstruct.dcm", "seg": "seg.dcm"}.get(format, "structures")


def multi_frame(paths, target):
    """Join classic slices into one enhanced CT, last slice first, each frame with its own intercept."""
    slices = [pydicom.dcmread(path) for path in reversed(paths)]
    stored = np.stack([image.pixel_array + 10 * number for number, image in enumerate(slices)]).astype("<i2")
    joined = pydicom.dcmread(paths[0])
    joined.SOPClassUID = pydicom.uid.EnhancedCTImageStorage
    joined.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=joined.PixelSpacing, SliceThickness=joined.SliceThickness)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=joined.ImageOrientationPatient)],
        )
    ]
    joined.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-10 * number)],
        )
        for number, image in enumerate(slices)
    ]
    del joined.PixelSpacing, joined.ImageOrientationPatient, joined.ImagePositionPatient, joined.RescaleIntercept
    joined.NumberOfFrames, joined.PixelData = len(slices), stored.tobytes()
    joined.save_as(target, enforce_file_format=True)
    return target


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def validation_errors(dciodvfy, path):
    report = subprocess.run([dciodvfy, path], capture_output=True, text=True, errors="replace").stderr
    assert any(kind in report for kind in ("RTStructureSet", "CTImage", "Segmentation")), report
    return [line for line in report.splitlines() if "Error" in line]


@st.composite
def grids(draw):
    """Any orientation and handedness, with tilt and uneven spacing."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    slices, rows, columns = draw(st.integers(2, 5)), draw(st.integers(1, 14)), draw(st.integers(1, 14))
    axes = np.linalg.qr(random.normal(size=(3, 3)))[0] if draw(st.booleans()) else np.eye(3)[random.permutation(3)]
    axes = axes * random.choice([-1, 1], size=(3, 1))
    along = axes[0] + draw(st.sampled_from([0, 0.4])) * axes[1]
    origins = random.uniform(-1500, 1500, 3) + np.cumsum(random.uniform(0.4, 6, slices))[:, None] * along
    spacing = [draw(st.sampled_from([0.05, 0.1, 0.4883, 0.9765625, 4.0])) for _ in range(2)]
    return Grid(origins, axes[1] * spacing[0], axes[2] * spacing[1], rows, columns)


@st.composite
def masks_on(draw, grid):
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    share = draw(st.sampled_from([0.5, 0.05, 0.8, 1, None]))
    return np.indices(grid.shape).sum(axis=0) % 2 == 0 if share is None else random.random(grid.shape) < share
