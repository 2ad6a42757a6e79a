import numpy as np
import pytest
from io_phantoms import in_order

from neckline.anatomy.body import patient_only, rough_body
from neckline.anatomy.skin import body_outline
from neckline.geometry import Grid, Scan
from neckline.geometry.edges import cut_edges
from neckline.segment.edges import scan_findings

GRID = Grid.axial((24, 260, 360), (3, 1, 1), (-180, -130, 0))
Z, Y, X = np.indices(GRID.shape)


def ellipse(across, deep, x=180):
    return np.hypot((X - x) / across, (Y - 120) / deep) < 1


PATIENT = np.where(Z < 12, ellipse(110, 82), ellipse(55, 55))  # shoulders, which lie on the couch, and a neck
EQUIPMENT = {
    "nothing": (X < 0, 0),
    "solid board": ((Y >= 200) & (Y < 220) & (abs(X - 180) < 150), 120),
    "hollow couch": ((abs(Y - 220) < 20) & (abs(X - 180) < 150) & ~((abs(Y - 220) < 18) & (abs(X - 180) < 148)), 200),
    "mask": ((Z >= 12) & ((ellipse(60, 60) & ~ellipse(58, 58)) | ((abs(abs(X - 180) - 56) < 1) & (Y > 120))), -100),
    "clamp": ((Z < 8) & (abs(X - 302) < 14) & (Y > 110) & (Y < 200), 320),
    "head rest": ((Z >= 14) & (abs(Y - 205) < 20) & (abs(X - 180) < 50), 130),
}


def scan_with(equipment="nothing"):
    hu = np.full(GRID.shape, -1000)
    hu[EQUIPMENT[equipment][0]] = EQUIPMENT[equipment][1]
    hu[PATIENT] = 30
    hu[ellipse(30, 40, x=130) & (Z < 9)] = -800
    return Scan((hu + np.random.default_rng(0).normal(0, 15, hu.shape)).astype(np.int16), GRID)


def outline(scan):
    return body_outline(scan, rough_body(scan))


@pytest.mark.parametrize("equipment", EQUIPMENT)
def test_the_outline_holds_the_patient_with_lungs_and_no_equipment(equipment):
    found = outline(scan_with(equipment)).mask_in(GRID.whole)
    assert (PATIENT & ~found).sum() < 0.004 * PATIENT.sum()
    assert (found & ~PATIENT).sum() < 0.01 * PATIENT.sum()


def test_an_arm_apart_from_the_trunk_is_kept():
    scan, arm = scan_with(), ellipse(30, 35, x=326)
    hu = np.where(arm, np.where(ellipse(22, 27, x=326), 40, -100), scan.hu).astype(np.int16)
    assert outline(Scan(hu, GRID)).mask_in(GRID.whole)[arm].mean() > 0.98


def test_the_networks_see_the_patient_unchanged_and_no_couch():
    scan = scan_with("solid board")
    patient = patient_only(scan, rough_body(scan))
    assert np.count_nonzero(patient.hu > -500) == pytest.approx(np.count_nonzero(scan_with().hu > -500), rel=0.01)


@pytest.mark.parametrize("turn", [((0, 1, 2), ()), ((2, 0, 1), (0, 1))])
def test_a_cut_field_of_view_is_reported_on_the_patients_side(turn):
    whole = scan_with()
    cut = whole.cropped((*GRID.whole[:2], slice(0, 260)))
    body = outline(Scan(*in_order(cut.hu, *turn, grid=cut.grid)))
    assert cut_edges(body) == ["lower", "upper", "left"]
    assert [finding.code for finding in scan_findings(body)] == ["cut-off"]
    assert scan_findings(outline(whole)) == []


def test_a_reconstruction_circle_smaller_than_the_image_is_reported():
    square = scan_with().cropped((*GRID.whole[:2], slice(50, 310)))
    beyond = np.hypot(*(np.indices((260, 260)) - 129.5)) > 95
    cut = Scan(np.where(beyond, -1000, square.hu).astype(np.int16), square.grid)
    assert [finding.code for finding in scan_findings(outline(cut))] == ["cut-off"]
    assert scan_findings(outline(square)) == []
