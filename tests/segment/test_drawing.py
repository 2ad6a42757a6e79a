import numpy as np
import pytest
from scipy import ndimage

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.resample import axial_grid, resampled
from neckline.models.bundle import read_bundle
from neckline.outcome.errors import RefusedError
from neckline.segment.fit import fitted
from neckline.segment.junctions import meet_on_planes
from neckline.segment.locate import locate
from neckline.segment.predict import Prediction

FINE = Grid.axial((16, 100, 100), (2, 0.5, 0.5))
COARSE = axial_grid(FINE.bounds_mm(), (2.5, 2, 2))
RADIUS_MM = np.broadcast_to(np.hypot(*(np.indices(FINE.shape[1:]) - 49.5)) / 2, FINE.shape)
SEEN_MM = (2.5, 4, 4)


def drawn(name, hu, guess):
    probability = ndimage.gaussian_filter(resampled(guess, FINE, COARSE, 0), 0.6)
    return fitted(name, probability, COARSE, Scan(hu.astype(np.int16), FINE), SEEN_MM).mask_in(FINE.whole)


@pytest.mark.parametrize("error_mm", [-1.2, 1.2])
def test_bone_snaps_to_its_cortex_and_keeps_its_marrow(error_mm):
    found = drawn("Bone_Mandible", np.where(abs(RADIUS_MM - 8.5) < 1.5, 1200, 30), 10 + error_mm > RADIUS_MM)
    assert found[RADIUS_MM < 9.3].all()
    assert not found[RADIUS_MM > 10.7].any()


def test_a_gland_leaves_bone_at_its_edge_but_ignores_a_streak_through_it():
    hu = np.where(RADIUS_MM > 14, 900, 20)
    hu[:, 49:52] = np.where(RADIUS_MM[:, 49:52] < 9, 2000, hu[:, 49:52])
    found = drawn("Parotid_L", hu, RADIUS_MM < 15)
    assert found[RADIUS_MM < 13].all()
    assert not found[RADIUS_MM > 14.4].any()


def test_cord_and_brainstem_share_out_the_slices_that_neither_was_sure_of():
    tube, upwards = resampled(RADIUS_MM < 8, FINE, COARSE, 0), np.linspace(-1, 2, COARSE.shape[0]).clip(0, 1)
    probabilities = {
        "SpinalCord": 0.8 * tube * (1 - upwards[:, None, None]),
        "Brainstem": 0.8 * tube * upwards[:, None, None],
    }
    heights, scan = meet_on_planes(probabilities, COARSE), Scan(np.zeros(FINE.shape, np.int16), FINE)
    cord, stem = (fitted(name, p, COARSE, scan, SEEN_MM, heights[name]) for name, p in probabilities.items())
    assert (cord.box[0].start, cord.box[0].stop, stem.box[0].stop) == (0, stem.box[0].start, 16)
    assert stem.box[0].start in (7, 8, 9)


DESCRIPTION = read_bundle().description
BODY_GRID = Grid.axial((140, 60, 60), (5, 5, 5), (-150, -150, -500))


def blobs(moved=None, only=None):
    """Each organ as a ball in its usual place."""
    points = BODY_GRID.to_patient(np.moveaxis(np.indices(BODY_GRID.shape), 0, -1))
    balls = [
        (np.linalg.norm(points - output.landmark_mm - (moved or {}).get(output.name, 0), axis=-1) < 20)
        & (only is None or output.name in only)
        for output in DESCRIPTION.outputs
    ]
    return Prediction(BODY_GRID, np.array(balls, dtype=np.float32), np.ones(len(balls)))


def test_a_stray_gland_does_not_drag_the_search_into_the_trunk():
    location = locate(blobs(moved={"Parotid_L": np.array([0, 0, -450])}), DESCRIPTION)
    assert np.abs(location.shift_mm).max() < 6
    assert location.bounds_mm[0, 2] > -300


def test_a_gland_on_the_other_side_is_noticed():
    prediction = blobs()
    location = locate(prediction, DESCRIPTION)
    right = prediction.probabilities[DESCRIPTION.names.index("Parotid_R")] > 0
    assert location.is_on_wrong_side(Structure.from_mask("Parotid_L", BODY_GRID, right))
    assert not location.is_on_wrong_side(Structure.from_mask("Parotid_R", BODY_GRID, right))


@pytest.mark.parametrize(
    "prediction",
    [
        blobs(only=()),
        blobs(only=("SpinalCord", "Esophagus", "Larynx")),
        blobs(
            {"Parotid_L": np.array([-120, 0, 0]), "Parotid_R": np.array([120, 0, 0])},
            ("Parotid_L", "Parotid_R", "Brainstem"),
        ),
    ],
)
def test_organs_that_do_not_make_a_neck_are_refused(prediction):
    with pytest.raises(RefusedError, match="head-and-neck"):
        locate(prediction, DESCRIPTION)
