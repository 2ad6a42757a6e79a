"""The built-in model, on the demo patient and on real scans."""

from dataclasses import replace

import numpy as np
import pytest
from io_phantoms import in_order, tilted

from neckline.anatomy.catalogue import entry, mirror_name
from neckline.geometry import Scan
from neckline.geometry.resample import resampled
from neckline.io.cases import find_cases
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.models.bundle import read_bundle
from neckline.outcome.errors import RefusedError
from neckline.segment import predict
from neckline.segment.anatomy import segment
from neckline.workflows.demo import DEMO_PATIENT

BUNDLE = read_bundle()
NAMES = BUNDLE.description.names


def organs(scan):
    return segment(scan, [BUNDLE], NAMES).organs


def masks(scan):
    return {name: found.structure.mask_in(scan.grid.whole) for name, found in organs(scan).items() if found.structure}


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


@pytest.fixture(scope="module")
def patient():
    """The demo patient is symmetric, which would hide a swapped side, so it is made to lean."""
    scan = read_ct(DEMO_PATIENT).scan
    return Scan(np.stack([np.roll(plane, number // 9 - 9, axis=1) for number, plane in enumerate(scan.hu)]), scan.grid)


@pytest.fixture(scope="module")
def expected(patient):
    return masks(patient)


def test_left_is_towards_positive_x(patient):
    found = organs(patient)
    assert [found[name].structure.centre_mm[0] // 40 for name in ("Parotid_R", "Parotid_L")] == [-2, 1]


@pytest.mark.parametrize("turn", [((0, 1, 2), (0, 1)), ((2, 0, 1), (2,))])
def test_storage_order_does_not_matter(patient, expected, turn):
    found = masks(Scan(*in_order(patient.hu, *turn, grid=patient.grid)))
    for name, mask in expected.items():
        assert dice(found[name], in_order(mask, *turn, grid=patient.grid)[0]) > 0.99, name


def test_a_mirrored_patient_gives_mirrored_organs(patient, expected):
    found = masks(Scan(patient.hu[..., ::-1], patient.grid))
    for name, mask in expected.items():
        assert dice(found[mirror_name(name)][..., ::-1], mask) > 0.99, name


def test_a_tilted_gantry_gives_the_same_organs(patient, expected):
    grid = tilted(patient.grid, 8)
    found = organs(Scan(resampled(patient.hu, patient.grid, grid, -1000).astype(np.int16), grid))
    for name in ("Brainstem", "Parotid_L", "Parotid_R", "Bone_Mandible"):
        back = resampled(found[name].structure.mask_in(grid.whole), grid, patient.grid, 0) > 0.5
        assert dice(back, expected[name]) > 0.88, name


def test_working_in_slabs_gives_the_same_organs(patient, expected, monkeypatch):
    monkeypatch.setattr(predict, "SLAB_VOXELS", 1)
    found = masks(patient)
    assert min(dice(found[name], mask) for name, mask in expected.items()) > 0.9


def test_an_organ_beyond_the_scan_is_said_to_be_so(patient):
    found = organs(patient.cropped(patient.grid.box_around(np.array([[-400, -400, -35], [400, 400, 400]]))))
    assert [name for name, organ in found.items() if organ.status == "outside the scan"] == ["Larynx", "Esophagus"]


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu.clip(-160, 240),
        lambda hu: hu + 1024,
        lambda hu: (hu + 1024) // 12,
        lambda hu: hu * 0,
        lambda hu: hu.clip(max=300),
    ],
)
def test_values_that_are_not_hounsfield_units_are_refused(patient, change):
    with pytest.raises(RefusedError, match="Hounsfield"):
        organs(Scan(change(patient.hu), patient.grid))


def test_a_blank_slice_is_refused(patient):
    hu = patient.hu.copy()
    hu[60] = -1000
    with pytest.raises(RefusedError, match="Slice 61 of the CT is blank"):
        organs(Scan(hu, patient.grid))


def test_a_gland_cut_by_the_side_of_the_image_is_reported(patient):
    cut = patient.cropped(patient.grid.box_around(np.array([[-400, -400, -400], [58, 400, 400]])))
    findings = segment(cut, [BUNDLE], ["Parotid_L", "Parotid_R"]).findings
    assert {finding.structure for finding in findings if finding.code == "cut-off"} == {"Parotid_L", "Body"}


def test_a_model_that_finds_nothing_in_a_neck_gets_the_blame(patient):
    outputs = tuple(replace(output, volume_cc=1e4) for output in BUNDLE.description.outputs)
    weak = replace(BUNDLE, description=replace(BUNDLE.description, name="weak", outputs=outputs))
    with pytest.raises(RefusedError, match="shows a neck, but the model 'weak'"):
        segment(patient, [weak], NAMES)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_scan_stored_upside_down_or_back_to_front_is_refused(patient, axis):
    with pytest.raises(RefusedError, match="head-and-neck"):
        organs(Scan(np.flip(patient.hu, axis), patient.grid))


@pytest.mark.parametrize("path", ["ibsi/STS_002/ct", "ibsi/STS_003/ct", "nelms/CT_3mm", "vitruvian/ct"])
def test_other_parts_of_the_body_and_phantoms_are_refused(formats, path):
    with pytest.raises(RefusedError, match=r"head-and-neck|Hounsfield"):
        organs(read_ct(formats / path).scan)


@pytest.mark.parametrize("name", ["HN-CHUS-005", "HN-HGJ-016", "HN-HMR-023", "contrast-neck"])
def test_real_scans_give_whole_organs_of_usual_size_and_their_chests_none(unlabelled, name):
    scan = read_ct(unlabelled / name).scan
    anatomy = segment(scan, [BUNDLE], NAMES)
    assert [finding for finding in anatomy.findings if finding.severity == "problem"] == []
    for organ in NAMES:
        least, most = entry(organ).volume_cc
        assert least < anatomy.organs[organ].structure.volume_cc < most, organ
    below_larynx = slice(0, anatomy.organs["Larynx"].structure.box[0].start - 3)
    with pytest.raises(RefusedError, match="head-and-neck"):
        organs(scan.cropped((below_larynx, *scan.grid.whole[1:])))


def test_accuracy_on_some_validation_cases_has_not_slipped(openkbp):
    scores = []
    for case in find_cases(openkbp / "validation")[::4]:
        ct = read_ct(case.ct)
        found, drawn = masks(ct.scan), read_structures(case.structures, ct)[0]
        scores += [dice(found[name], drawn[name].mask_in(drawn.grid.whole)) for name in NAMES if name in drawn]
    assert np.mean(scores) > 0.77
