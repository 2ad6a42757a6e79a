"""The built-in model's estimates, on the demo patient and on real scans."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from io_phantoms import in_order, tilted

from neckline.anatomy.catalogue import entry, mirror_name, side
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import shifted
from neckline.geometry.resample import resampled
from neckline.io.ct import read_ct
from neckline.metrics.agreement import agreement
from neckline.metrics.settings import MetricSettings
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import default_names, segment
from neckline.workflows.demo import DEMO_PATIENT

BUNDLE = read_bundle()
ESTIMATES = list(BUNDLE.atlas.structures)
LEVELS = [name for name in ESTIMATES if name.startswith("LN_Neck")]
CHAIN = ["VIIB", "II", "III", "IVA", "IVB"]
SOME = ["Lens_L", "OpticNrv_R", "Glnd_Submand_L", "LN_Neck_II_L", "LN_Neck_III_L", "LN_Neck_VA_R"]


def drawn(scan, names=BUNDLE.names, **options):
    return {
        name: organ.structure
        for name, organ in segment(scan, [BUNDLE], names, **options).organs.items()
        if organ.structure
    }


def shared(first, second):
    return np.count_nonzero(first.mask & second.mask_in(first.box))


def dice(first, second):
    return 2 * shared(first, second) / (first.mask.sum() + second.mask.sum())


def check_levels(scan, found):
    for end in "LR":
        for group in (CHAIN, ["VA", "VB"]):
            for upper, lower in pairwise(found[f"LN_Neck_{level}_{end}"] for level in group):
                assert lower.box[0].stop == upper.box[0].start, lower.name
        assert found[f"LN_Neck_VA_{end}"].box[0].stop > found[f"LN_Neck_III_{end}"].box[0].stop
    for first, second in combinations(LEVELS, 2):
        assert not shared(found[first], found[second]), (first, second)
    for level in (found[name] for name in LEVELS):
        assert scan.hu[level.box][level.mask].min() >= -400, level.name
        assert np.mean(scan.hu[level.box][level.mask] > 500) < 0.01, level.name
        for name in ("Parotid_L", "Parotid_R", "Musc_Sclmast_L", "Musc_Sclmast_R"):
            assert not shared(level, found[name]), (level.name, name)
        for name in ("Bone_Mandible", "VBs", "Skull"):
            assert shared(level, found[name]) < 0.02 * level.mask.sum(), (level.name, name)


@pytest.fixture(scope="module")
def patient():
    """The demo patient is symmetric, which would hide a swapped side, so it is made to lean."""
    scan = read_ct(DEMO_PATIENT).scan
    scan = scan.cropped(scan.grid.box_around(np.array([[-140, -400, -400], [140, 400, 400]])))
    return Scan(np.stack([np.roll(plane, number // 9 - 7, axis=1) for number, plane in enumerate(scan.hu)]), scan.grid)


@pytest.fixture(scope="module")
def expected(patient):
    return drawn(patient)


def test_all_are_marked_as_estimates_and_lie_on_their_side(expected):
    for name in ESTIMATES:
        assert expected[name].origin is Origin.ESTIMATED
        assert side(name) * (expected[name].centre_mm[0] - expected[mirror_name(name)].centre_mm[0]) >= 15 * abs(
            side(name)
        )


def test_levels_meet_on_planes_and_keep_out_of_their_neighbours(patient, expected):
    check_levels(patient, expected)


@pytest.mark.parametrize(("inner", "outer"), [("Lens_L", "Eye_L"), ("Eye_R", "Orbit_R"), ("VB_C2", "VBs")])
def test_what_lies_within_another_is_held_by_it(expected, inner, outer):
    assert shared(expected[inner], expected[outer]) == expected[inner].mask.sum()


def test_a_mirrored_patient_gives_mirrored_estimates(patient, expected):
    found = drawn(Scan(patient.hu[..., ::-1], patient.grid))
    for name in ESTIMATES:
        back = Structure.from_mask(name, patient.grid, found[mirror_name(name)].mask_in(patient.grid.whole)[..., ::-1])
        assert dice(back, expected[name]) > (0.98 if back.volume_cc > 1 else 0.9), name


def test_storage_order_does_not_matter(patient, expected):
    hu, grid = in_order(patient.hu, (2, 0, 1), (0, 1), grid=patient.grid)
    found = drawn(Scan(hu, grid), SOME)
    for name in SOME:
        mask = in_order(expected[name].mask_in(patient.grid.whole), (2, 0, 1), (0, 1), grid=patient.grid)[0]
        assert dice(found[name], Structure.from_mask(name, grid, mask)) > 0.97, name


def test_a_tilted_gantry_gives_the_same_places(patient, expected):
    grid = tilted(patient.grid, 8)
    found = drawn(Scan(resampled(patient.hu, patient.grid, grid, -1000).astype(np.int16), grid), SOME)
    for name in SOME:
        assert np.linalg.norm(found[name].centre_mm - expected[name].centre_mm) < 5, name


def test_a_structure_is_the_same_whatever_else_is_asked_for(patient, expected):
    assert dice(drawn(patient, ["LN_Neck_VI"])["LN_Neck_VI"], expected["LN_Neck_VI"]) == 1


def test_supplied_anatomy_wins_and_shapes_the_levels(patient, expected):
    def moved(name, *by):
        return replace(expected[name], box=shifted(expected[name].box, by), outlines=None, origin=Origin.DRAWN)

    supplied = {name: moved(name, *by) for name, by in (("Musc_Sclmast_L", (0, 0, -4)), ("Cricoid", (-4, 0, 0)))}
    found = drawn(patient, [*supplied, "LN_Neck_III_L"], supplied=supplied)
    assert found["Cricoid"] is supplied["Cricoid"]
    assert not shared(found["LN_Neck_III_L"], supplied["Musc_Sclmast_L"])
    assert found["LN_Neck_III_L"].box[0].start == supplied["Cricoid"].box[0].start


def test_a_network_that_has_a_structure_wins_over_the_atlas_of_an_earlier_model(patient, expected):
    outputs = tuple(replace(o, name="Cavity_Oral") if o.name == "Larynx" else o for o in BUNDLE.description.outputs)
    better = replace(BUNDLE, description=replace(BUNDLE.description, outputs=outputs), atlas=None, detail=None)
    found = segment(patient, [BUNDLE, better], ["Cavity_Oral"]).organs["Cavity_Oral"].structure
    assert (found.origin, dice(found, expected["Larynx"])) == (Origin.PREDICTED, 1)


def test_what_lies_beyond_a_short_scan_is_said_to_be_so(patient, expected):
    short = patient.cropped(patient.grid.box_around(np.array([[-400, -400, -75], [400, 400, 40]])))
    anatomy = segment(short, [BUNDLE], default_names([BUNDLE]))
    beyond = {name for name, organ in anatomy.organs.items() if organ.status == "outside the scan"}
    assert {"Eye_L", "Lens_R", "OpticChiasm", "LN_Neck_IVA_L", "LN_Neck_IVB_R", "LN_Neck_VB_L"} <= beyond
    assert {"Brain", "LN_Neck_III_L"} <= {
        finding.structure for finding in anatomy.findings if finding.code == "cut-off"
    }
    assert [finding for finding in anatomy.findings if finding.severity == "problem"] == []
    assert anatomy.organs["LN_Neck_II_L"].structure.volume_cc == pytest.approx(
        expected["LN_Neck_II_L"].volume_cc, rel=0.15
    )


@pytest.mark.parametrize("name", ["HN-CHUS-005", "HN-HGJ-016"])
def test_real_scans_give_every_structure_without_a_problem(unlabelled, name):
    scan = read_ct(unlabelled / name).scan
    anatomy = segment(scan, [BUNDLE], BUNDLE.names)
    assert [finding for finding in anatomy.findings if finding.severity == "problem"] == []
    found = {name: organ.structure for name, organ in anatomy.organs.items()}
    check_levels(scan, found)
    for each in ESTIMATES:
        least, most = entry(each).volume_cc
        assert least < found[each].volume_cc < most, each
    assert agreement(found["SpinalCord"], found["SpinalCanal"], MetricSettings(shared_slices=True)).coverage > 0.99


def test_a_neck_unlike_the_atlas_is_flagged_and_its_worst_levels_withheld(unlabelled):
    """This patient is obese, with raised arms and a tracheostomy."""
    findings = segment(read_ct(unlabelled / "HN-HMR-023").scan, [BUNDLE], LEVELS).findings
    assert {"LN_Neck_III_L", "LN_Neck_VB_L"} <= {each.structure for each in findings if each.code == "withheld"}
    assert "LN_Neck_VB_R" in {finding.structure for finding in findings if finding.code == "poor-fit"}
