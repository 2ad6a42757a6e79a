from dataclasses import asdict

import numpy as np
import pytest
from io_phantoms import codes, dicom_ct, edit, grid_at, in_order, tilted, whole, written
from metric_shapes import SPACE, blob, block, prism

from neckline.geometry import Grid
from neckline.io.sources import read_sources
from neckline.io.volumes import write_volume
from neckline.metrics.agreement import agreement
from neckline.outcome.errors import RefusedError

UNEVEN = grid_at(np.cumsum([2.0] * 10 + [4.0] * 10), SPACE)


def measured(paths, ct=None, name="Blob", **options):
    sources = read_sources(dict(zip("AB", paths, strict=True)), ct, **options)
    return agreement(*(source.structures[name] for source in sources.values()))


def saved(path, values, grid):
    path.parent.mkdir(exist_ok=True)
    write_volume(np.ascontiguousarray(values).view(np.uint8), grid, path)
    return path


@pytest.mark.parametrize(
    ("grid", "formats"),
    [
        *((grid, ("rtstruct", "rtstruct")) for grid in (SPACE, UNEVEN, tilted(SPACE))),
        *((SPACE, pair) for pair in [("rtstruct", "nifti"), ("nrrd", "rtstruct"), ("seg", "seg"), ("seg", "nifti")]),
        (tilted(SPACE), ("nifti", "rtstruct")),
    ],
)
def test_the_ct_changes_nothing(tmp_path, grid, formats):
    ct = dicom_ct(tmp_path / "ct", grid)
    spine = block("Spine", (0, 20), (1, 4), (1, 4), ct.scan.grid)
    paths = [
        written(tmp_path / str(seed), ct, blob(seed, grid=ct.scan.grid), spine, format=format)
        for seed, format in enumerate(formats)
    ]
    without, given = measured(paths), measured(paths, ct)
    assert without.dice == pytest.approx(given.dice, abs=1e-4)
    # A tilt is fitted to rounded points, which moves a few pixels across an outline.
    assert asdict(without) == pytest.approx(asdict(given), abs=1e-4 if grid.is_square_to_patient else 0.05)
    uneven = "slices-inferred" in codes(read_sources({"A": paths[0]})["A"].findings)
    assert uneven == (grid is UNEVEN)


def test_slices_that_nothing_is_drawn_on_stay_empty(tmp_path):
    ct = dicom_ct(tmp_path / "ct", SPACE)
    paths = [
        written(tmp_path / "a", ct, prism("Blob", [2, 3, 4, 6, 7, 15, 16], grid=ct.scan.grid)),
        written(tmp_path / "b", ct, prism("Blob", [0, 1, 2, 19], grid=ct.scan.grid)),
    ]
    assert measured(paths).volume_reference_cc == pytest.approx(7 * 225 * 2.5 / 1000)
    assert asdict(measured(paths)) == pytest.approx(asdict(measured(paths, ct)))


@pytest.mark.parametrize("heights", [np.arange(50.0) - 100.1, np.arange(20) * 2.5 - 98.75, np.arange(10) * 5 - 98.75])
def test_outlines_on_other_planes_take_the_slices_of_the_reference(tmp_path, heights):
    cts = dicom_ct(tmp_path / "ct", SPACE), dicom_ct(tmp_path / "other", grid_at(heights, SPACE))
    paths = []
    for number, ct in enumerate(cts):
        inside = np.flatnonzero(np.abs(ct.scan.grid.positions_mm + 76.25) < 14.99)
        paths.append(written(tmp_path / str(number), ct, prism("Blob", inside, grid=ct.scan.grid)))
    found = measured(paths, ignore_frame=True)
    assert found.volume_reference_cc == pytest.approx(225 * 30 / 1000)
    assert found.dice > 0.9
    assert "other-planes" in codes(read_sources(dict(zip("AB", paths, strict=True)), ignore_frame=True)["B"].findings)


def test_masks_cropped_and_turned_meet_in_the_patient(tmp_path):
    first, second = blob(1), blob(2)
    values, grid = in_order(second.mask, (2, 0, 1), [0, 2], SPACE.cropped(second.box))
    paths = [
        saved(tmp_path / "a" / "Blob.nrrd", first.mask, SPACE.cropped(first.box)),
        saved(tmp_path / "b" / "Blob.nii.gz", values, grid),
    ]
    assert asdict(measured(paths)) == pytest.approx(asdict(agreement(first, second)), abs=1e-4)


def test_another_frame_of_reference_is_refused_without_a_ct(tmp_path):
    ct = dicom_ct(tmp_path / "ct", SPACE)
    paths = [written(tmp_path / name, ct, blob(1, grid=ct.scan.grid), format=name) for name in ("rtstruct", "seg")]
    edit(paths[1:], FrameOfReferenceUID="1.2.3")
    with pytest.raises(RefusedError, match=r"^B: .*--ignore-frame"):
        measured(paths)
    assert measured(paths, ignore_frame=True).dice == 1


def test_single_planes_need_the_ct(tmp_path):
    ct = dicom_ct(tmp_path / "ct", SPACE)
    path = written(tmp_path / "a", ct, prism("Blob", [4], grid=ct.scan.grid))
    with pytest.raises(RefusedError, match="Give the CT"):
        measured([path, path])


def test_structures_metres_apart_are_refused(tmp_path):
    far = Grid.axial(SPACE.shape, SPACE.spacing_mm, (9000, 0, 0))
    paths = [saved(tmp_path / name / "Blob.nrrd", whole(blob(1)), grid) for name, grid in (("a", SPACE), ("b", far))]
    with pytest.raises(RefusedError, match="limits"):
        measured(paths)
