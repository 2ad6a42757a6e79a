"""Against analytic answers and other implementations, wherever the definitions are the same."""

import csv

import numpy as np
import pytest
import surface_distance as peer
from io_phantoms import whole
from medpy.metric import binary as medpy
from metric_shapes import blob, within
from shared_data import data_set

from neckline.geometry import Grid, Structure
from neckline.io.ct import read_ct
from neckline.io.masks import read_masks
from neckline.io.sources import read_sources
from neckline.metrics.agreement import agreement, volume_cc
from neckline.metrics.pairs import VoxelPair

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:surface_distance")


def table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module", params=["blobs", "Parotid-Lt", "Mandible", "Optic-Nerve-Rt", "Spinal-Cord"])
def pair(request):
    if request.param == "blobs":
        return blob(1), blob(2)
    scan = data_set("two-readers") / "0522c0017"
    return [read_masks(scan / reader / f"{request.param}.nrrd")[0] for reader in ("oncologist", "radiographer")]


def test_surface_distance(pair):
    masks, found = VoxelPair.of(*pair), agreement(*pair, within(2))
    theirs = peer.compute_surface_distances(masks.reference, masks.test, masks.grid.spacing_mm)
    assert found.dice == pytest.approx(peer.compute_dice_coefficient(masks.reference, masks.test))
    assert found.hd_mm == pytest.approx(peer.compute_robust_hausdorff(theirs, 100))
    # The elements are the same. Their areas differ a little where a cut through a cube is not flat.
    assert found.hd95_mm == pytest.approx(peer.compute_robust_hausdorff(theirs, 95), abs=0.1)
    means = peer.compute_average_surface_distance(theirs)
    assert (found.mean_to_test_mm, found.mean_to_reference_mm) == pytest.approx(means, abs=0.01)
    assert found.surface_dice == pytest.approx(peer.compute_surface_dice_at_tolerance(theirs, 2), abs=0.002)


def test_surface_distance_on_one_slice():
    grid = Grid.axial((1, 48, 56), (2.5, 0.8, 1.1))
    planes = [whole(blob(seed))[10] for seed in (1, 2)]
    found = agreement(*(Structure.from_mask("A", grid, plane[None]) for plane in planes), within(2, per_slice=True))
    theirs = peer.compute_surface_distances(*planes, grid.spacing_mm[1:])
    assert found.hd95_mm == pytest.approx(peer.compute_robust_hausdorff(theirs, 95))
    assert found.surface_dice == pytest.approx(peer.compute_surface_dice_at_tolerance(theirs, 2))
    beyond = theirs["surfel_areas_gt"][theirs["distances_gt_to_pred"] > 2]
    assert found.added_path_mm == pytest.approx(beyond.sum())


def test_medpy_on_the_lattice(pair):
    masks = VoxelPair.of(*pair).on_lattice()
    test, reference = np.pad(masks.test, 1), np.pad(masks.reference, 1)
    found = agreement(*pair, within(2, lattice=True))
    for ours, theirs in [
        (found.dice, medpy.dc),
        (found.jaccard, medpy.jc),
        (found.containment, medpy.precision),
        (found.coverage, medpy.recall),
        (found.relative_volume_difference, medpy.ravd),
        (found.hd_mm, medpy.hd),
        (found.mean_to_reference_mm, medpy.asd),
    ]:
        assert ours == pytest.approx(theirs(test, reference)), theirs.__name__
    assert found.hd95_pooled_mm == pytest.approx(medpy.hd95(test, reference), abs=0.05)  # it interpolates


@pytest.mark.parametrize(("with_ct", "shapes"), [(False, 16), (True, 4)])
def test_vitruvian_shapes(formats, with_ct, shapes):
    folder = formats / "vitruvian"
    ct = read_ct(folder / "ct") if with_ct else None
    for number, row in enumerate(table(folder / "answers.csv")[:shapes], start=1):
        known = {key: float(value) for key, value in row.items()}
        sources = read_sources({side: folder / "shapes" / f"LdV_VM_Shape{side}{number}.dcm" for side in "AB"}, ct)
        (square,), (circle,) = (source.structures for source in sources.values())
        found, back = (agreement(*pair, within(1, per_slice=True)) for pair in ((square, circle), (circle, square)))
        assert found.dice == pytest.approx(known["DSC"], abs=0.005)
        ours = (
            found.hd_mm,
            found.hd95_to_test_mm,
            found.hd95_to_reference_mm,
            found.mean_to_test_mm,
            back.mean_to_test_mm,
        )
        assert ours == pytest.approx([known[key] for key in ("hd", "hd95da", "hd95db", "mua", "mub")], abs=0.1), number
        assert min(known["hd50da"], known["hd50db"]) - 0.1 < found.median_distance_mm
        assert max(known["hd50da"], known["hd50db"]) + 0.1 > found.median_distance_mm
        shares = [each.added_path_mm / each.reference_path_mm for each in (found, back)]
        assert shares == pytest.approx([known["nAPLA1mm"], known["nAPLB1mm"]], abs=0.02), number


@pytest.mark.parametrize("with_ct", [False, True])
def test_nelms_volumes_at_one_millimetre(formats, with_ct):
    ct = read_ct(formats / "nelms" / "CT_1mm") if with_ct else None
    rows = [row for row in table(formats / "known-volumes.csv") if "_10_" in row["file"]]
    assert len(rows) == 15
    for row in rows:
        shape = read_sources({"A": formats / row["file"]}, ct)["A"].structures[row["roi"]]
        assert agreement(shape, shape).volume_test_cc == pytest.approx(float(row["volume_cc"]), rel=0.01), row["roi"]
        assert volume_cc(shape) == pytest.approx(float(row["volume_cc"]), rel=0.01)
