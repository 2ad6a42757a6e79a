"""Turned heads, metal, contrast agent, masses and a small field of view."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from neckline.anatomy.body import patient_only
from neckline.geometry import Grid, Origin, Scan, Structure
from neckline.geometry.resample import resampled
from neckline.io.ct import read_ct
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import segment
from neckline.segment.edges import scan_findings
from neckline.segment.fit import fitted
from neckline.segment.locate import Location
from neckline.segment.masses import mass_findings
from neckline.segment.metal import metal_findings
from neckline.segment.posture import head_posture, posture_findings
from neckline.segment.tissues import bone_mask
from neckline.workflows.demo import DEMO_PATIENT

BUNDLE = read_bundle()
OUTPUTS = {output.name: output for output in BUNDLE.description.outputs}
GRID = Grid.axial((10, 100, 100), (2, 1, 1))


def disc(radius, x=49.5):
    _, rows, columns = np.indices(GRID.shape)
    return np.hypot(rows - 49.5, columns - x) < radius


def drawn(name, mask):
    return Structure.from_mask(name, GRID, mask, origin=Origin.PREDICTED)


def scan_of(hu):
    return Scan(hu.astype(np.int16), GRID)


def layout(degrees):
    """Each organ as one large voxel."""
    turn = Rotation.from_rotvec(degrees, degrees=True)
    grids = {name: Grid.axial((1, 1, 1), (35,) * 3, turn.apply(each.landmark_mm)) for name, each in OUTPUTS.items()}
    return {name: Structure.from_mask(name, grid, np.ones(grid.shape)) for name, grid in grids.items()}


@given(st.tuples(*[st.floats(-25, 25)] * 3).filter(lambda degrees: np.linalg.norm(degrees) > 9))
def test_a_heads_turn_is_read_from_its_organs(degrees):
    assert head_posture(layout(degrees), BUNDLE.description).turn.as_rotvec(degrees=True) == pytest.approx(
        degrees, abs=0.1
    )


def test_a_usual_head_and_a_jumbled_one_have_no_posture():
    assert head_posture(layout((5, 2, 2)), BUNDLE.description) is None
    assert head_posture(layout((0, 0, 0)) | {"Parotid_L": layout((0, 0, 80))["Parotid_L"]}, BUNDLE.description) is None


@pytest.mark.parametrize(("degrees", "count"), [((15, 0, 0), 0), ((-25, 0, 0), 1), ((0, 12, 0), 1), ((0, 0, -20), 1)])
def test_only_an_unusual_posture_is_reported(degrees, count):
    assert len(posture_findings(head_posture(layout(degrees), BUNDLE.description))) == count


def test_a_larynx_may_follow_a_leaning_head_but_not_go_the_other_way():
    organs = layout((0, 30, 0))
    location = Location(np.zeros(3), np.zeros((2, 3)), 0, head_posture(organs, BUNDLE.description))
    assert location.misplacement(OUTPUTS["Larynx"], organs["Larynx"]) < 1
    assert location.misplacement(OUTPUTS["Larynx"], layout((0, -35, 0))["Larynx"]) > 1.5


def test_the_eyes_of_a_turned_head_are_found():
    scan, names = read_ct(DEMO_PATIENT).scan, ["Eye_L", "Eye_R"]
    scan = scan.cropped(scan.grid.box_around(np.array([[-120, -400, -70], [120, 400, 120]])))
    turn, affine = Rotation.from_euler("z", 28, degrees=True), np.eye(4)
    affine[:3, :3] = turn.as_matrix()
    hu = resampled(scan.hu, Grid.from_affine(affine @ scan.grid.affine, scan.grid.shape), scan.grid, -1000)
    straight, turned = (segment(each, [BUNDLE], names) for each in (scan, Scan(hu.astype(np.int16), scan.grid)))
    for name in names:
        assert np.linalg.norm(turned.known[name].centre_mm - turn.apply(straight.known[name].centre_mm)) < 2
    assert "tilted-head" in {each.code for each in turned.findings} - {each.code for each in straight.findings}


def test_the_networks_do_not_see_an_extended_scale():
    assert patient_only(scan_of(disc(5) * 20000), drawn("Body", disc(40))).hu.max() == 3000


def test_a_crown_is_left_out_of_the_mandible_and_reported_but_an_implant_stays_in():
    jaw, crown, implant = disc(15), disc(4, x=66), disc(2)
    scan = scan_of(np.where(crown | implant, 9000, jaw * 900))
    found = fitted("Bone_Mandible", (jaw | crown).astype(np.float32), GRID, scan, (2.5, 4, 4)).mask_in(GRID.whole)
    assert (found[crown].any(), found[implant].all()) == (False, True)
    assert [finding.code for finding in metal_findings(scan, [drawn("Bone_Mandible", found)])] == ["metal"]
    assert metal_findings(scan_of(jaw * 900 + disc(4, x=85) * 9000), [drawn("Bone_Mandible", jaw)]) == []


def test_a_vein_full_of_agent_is_not_bone_but_a_clavicle_and_expected_dense_bone_are():
    vein, clavicle, dense = disc(7, x=15), disc(9), disc(7, x=85)
    hu = (vein | clavicle | dense) * 1500 - disc(6) * 1250
    assert (bone_mask(hu, disc(7, x=83), GRID.spacing_mm) == clavicle | dense).all()


@pytest.mark.parametrize(("radius", "codes"), [(10, []), (18, ["mass"])])
def test_a_level_filled_with_solid_tissue_is_reported(radius, codes):
    scan = scan_of(np.where(disc(radius), 60, -90))
    assert [finding.code for finding in mass_findings(scan, [drawn("LN_Neck_IVA_R", disc(22))])] == codes


def test_a_gland_on_the_reconstruction_circle_is_reported():
    glands = [drawn("Parotid_L", disc(10, x=82)), drawn("Parotid_R", disc(10, x=30))]
    assert {finding.structure for finding in scan_findings(drawn("Body", disc(45)), glands)} == {"Body", "Parotid_L"}
