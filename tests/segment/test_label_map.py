from dataclasses import replace

import numpy as np
import pytest
from nnunet_trained import agreement, dice_by_label, imported, phantom_scan, their_labels
from scipy import ndimage

from neckline.geometry import Grid, Scan
from neckline.geometry.regrid import turned
from neckline.geometry.resample import resampled
from neckline.models.imported import Handling, Normalisation, Zoom
from neckline.models.runtime import Network
from neckline.outcome.errors import RefusedError
from neckline.segment import nnunet
from neckline.segment.label_map import label_map, zoomed
from neckline.segment.network_grid import normalised
from neckline.segment.open_air import OpenAir

# Mirroring is slow, so those kinds take fewer scans here. `scripts/nnunet/agreement.py` runs them all.
CASES = [
    *((kind, scan) for kind in ("old", "residual", "regions") for scan in ("fine", "thick", "sagittal")),
    ("plain", "thick"),
    ("2d", "thick"),
    ("v1-3d", "fine"),
    ("v1-2d", "sagittal"),
]


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """So that these small networks take the shortcuts of the published ones."""
    monkeypatch.setattr(nnunet, "SMALL_BYTES", 0)


def labels_of(scan, model=None, box=None):
    return label_map(scan, model or imported("old"), box or scan.grid.whole, precision="float32")


def handled(model, handling):
    return replace(model, description=replace(model.description, handling=handling))


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.999), ("auto", 0.99)])
@pytest.mark.parametrize(("kind", "scan"), CASES)
def test_labels_agree_with_nnunet(kind, scan, precision, least):
    assert agreement(kind, scan, precision) >= least


@pytest.mark.parametrize("kind", ["ensemble", "v1-ensemble"])
def test_averaged_configurations_agree_with_nnunet(kind):
    assert agreement(kind, "thick", "float32") >= 0.999


def test_a_small_network_takes_no_shortcut(monkeypatch):
    monkeypatch.undo()
    scan = phantom_scan("fine")
    assert np.array_equal(label_map(scan, imported("old"), scan.grid.whole), labels_of(scan))


def test_the_wrong_orientation_would_not_agree():
    found = labels_of(phantom_scan("fine"), handled(imported("old"), Handling("SAL")))
    assert dice_by_label(found, their_labels("old", "fine")).min() < 0.99


@pytest.mark.parametrize(("axes", "flipped"), [((0, 1, 2), (0, 2)), ((2, 0, 1), (1,)), ((1, 2, 0), (0, 1, 2))])
def test_the_order_of_storage_changes_nothing(axes, flipped):
    scan = phantom_scan("fine")
    stored = Scan(np.flip(scan.hu, flipped).transpose(axes), turned(scan.grid, axes, flipped))
    assert np.array_equal(labels_of(stored), np.flip(labels_of(scan), flipped).transpose(axes))


def test_uneven_slices_are_evened_out():
    scan, kept = phantom_scan("fine"), [*range(26), *range(27, 52, 2)]
    uneven = Scan(scan.hu[kept], replace(scan.grid, slice_origins_mm=scan.grid.slice_origins_mm[kept]))
    assert dice_by_label(labels_of(uneven), their_labels("old", "fine")[kept]).min() > 0.97


def test_a_tilted_gantry_is_undone(monkeypatch):
    def bone(hu, *_):
        seen.append(hu > 300)
        return seen[0].astype(np.uint8)

    def lean(mask):
        return abs(np.corrcoef(np.nonzero(mask))[0, 1])

    scan, seen = phantom_scan("fine"), []
    monkeypatch.setattr("neckline.segment.label_map.nnunet_labels", bone)
    tilt = np.radians(20)
    grid = replace(scan.grid, row_step_mm=1.1 * np.array([0, np.cos(tilt), np.sin(tilt)]), rows=83)
    grid = replace(grid, slice_origins_mm=grid.slice_origins_mm - [0, 0, 15])
    tilted = Scan(resampled(scan.hu, scan.grid, grid, -1000).astype(np.int16), grid)
    found, expected = labels_of(tilted), tilted.hu > 300
    assert (found != expected).sum() < 0.08 * expected.sum()
    assert lean(seen[0]) < 0.02 < 0.1 < lean(expected)


def test_only_the_box_is_seen():
    scan, box = phantom_scan("fine"), (slice(5, 45), slice(3, 70), slice(30, 76))
    hu = np.full_like(scan.hu, 3000)
    hu[box] = scan.hu[box]
    found = labels_of(Scan(hu, scan.grid), box=box)
    assert (found.shape, found.dtype) == ((40, 67, 46), np.uint8)
    assert np.array_equal(found, labels_of(scan.cropped(box)))
    assert (found == 1).sum() > 1000


@pytest.mark.parametrize("sizes", [(0, 0, 0), (1, 1, 1), (1, 78, 76)])
def test_a_box_may_be_tiny(sizes):
    assert labels_of(phantom_scan("fine"), box=tuple(slice(0, size) for size in sizes)).shape == sizes


def test_a_scan_of_zeros_has_no_labels():
    assert not labels_of(Scan(np.zeros((4, 5, 6), np.int16), Grid.axial((4, 5, 6), (1, 1, 1)))).any()


def test_a_scan_of_absurd_extent_is_refused():
    with pytest.raises(RefusedError, match="Crop the scan"):
        labels_of(Scan(np.ones((9, 9, 9), np.int16), Grid.axial((9, 9, 9), (900, 900, 900))))


@pytest.mark.parametrize("order", [1, 3])
def test_the_zoom_around_nnunet_is_scipys(order):
    scan, target_mm = phantom_scan("sagittal"), (1.8, 1.5, 1.5)
    hu = scan.hu[:, ::-1, ::-1]
    theirs = ndimage.zoom(hu.astype(float), scan.grid.spacing_mm / target_mm, None, order, "nearest").astype(np.int32)
    ours, _ = zoomed(hu, scan.grid.spacing_mm, Zoom(target_mm, order))
    assert np.abs(ours - theirs).max() <= 1
    assert (ours == theirs).mean() > 0.98  # the rest lie within rounding of a whole number

    plain = labels_of(Scan(theirs[:, ::-1, ::-1].astype(np.int16), Grid.axial(theirs.shape, target_mm)))[:, ::-1, ::-1]
    expected = ndimage.zoom(plain, np.divide(hu.shape, plain.shape), order=0, mode="nearest")[:, ::-1, ::-1]
    found = labels_of(scan, handled(imported("old"), Handling("SAR", zoom=Zoom(target_mm, order))))
    assert dice_by_label(found, expected).min() >= 0.999


def test_skipping_air_saves_passes_and_changes_nothing_near_the_patient(monkeypatch):
    scan, passes, run = phantom_scan("thick"), [], Network.borrowed
    monkeypatch.setattr(Network, "borrowed", lambda *arguments: passes.append(1) or run(*arguments))
    quick, few = labels_of(scan), len(passes)
    monkeypatch.setattr(OpenAir, "holds", lambda *_: False)
    near = ndimage.binary_dilation(scan.hu > -800, iterations=2) | (their_labels("old", "thick") == 4)
    assert np.array_equal(quick[near], labels_of(scan)[near])
    assert few < len(passes) - few


def test_regions_can_be_averaged_too():
    model = imported("regions")
    twice = replace(model, description=replace(model.description, configurations=model.description.configurations * 2))
    assert dice_by_label(labels_of(phantom_scan("fine"), twice), their_labels("regions", "fine")).min() >= 0.999


def test_air_within_the_patient_is_not_skipped():
    hu = np.full((30, 60, 90), -1000)
    hu[:, 5:55, 5:55], hu[:, 10:50, 10:50] = 0, -1000  # a tube, open at both ends
    air = OpenAir(hu, np.ones(3), along_body=0)
    windows = ((slice(10, 20), slice(25, 35), slice(start, start + 10)) for start in (25, 57, 70))
    assert [air.holds(window, hu.shape) for window in windows] == [False, False, True]


def test_progress_rises_to_the_end():
    scan, shares = phantom_scan("thick"), []
    label_map(scan, imported("old"), scan.grid.whole, progress=lambda _, share: shares.append(share))
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Normalisation(), [-100, 0, 20, 300]),
        (Normalisation("range"), [0, 0.25, 0.3, 1]),
        (Normalisation("z-score-within", (-50, 50)), [-6, -1, 1, 4]),
    ],
)
def test_normalisations_that_no_trained_model_here_uses(rule, expected):
    assert normalised(np.array([-100, 0, 20, 300], np.float32), rule) == pytest.approx(expected)
