"""Learned targets under the guarantees, with networks that are set by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from learned_phantoms import CROPS, case_of, tumour
from target_phantoms import ball, changed, estimated, neck, share, stored_as, whole, without

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Origin, Structure
from neckline.geometry.regrid import moved
from neckline.models.bundle import read_bundle
from neckline.models.perceptron import Perceptron
from neckline.outcome.errors import RefusedError
from neckline.targets.gtvs import Gtvs
from neckline.targets.guarantees import breaches
from neckline.targets.learned.building import build_learned, predict
from neckline.targets.learned.encoding import about_anatomy
from neckline.targets.learned.model import (
    Description,
    Group,
    Network,
    TargetModel,
    read_target_model,
    write_target_model,
)
from neckline.targets.learned.scene import Scene
from neckline.targets.learned.scope import profile_of
from neckline.targets.learned.settings import Features, Morphology, Shaping

FEATURES = Features(("tumour", "blurred primary", "LN_Neck_II_L", "LN_Neck_II_R"), reach_mm=45, context=True)
GROUPS = tuple(Group(None, has_nodes, 20, 0, (0, 50), {}) for has_nodes in (True, False))


def within(mm, target="CTV_High", leftwards=0.0, **changes):
    """A model that draws a margin, and with `leftwards` a wider one on the side away from the midline."""
    weights = np.zeros((len(about_anatomy(FEATURES)), 2), np.float32)
    weights[:2, 1] = -20, -20 * leftwards
    network = Perceptron(((weights, np.float32([0, 20 * np.arcsinh(mm / 10)])),), "relu")
    told = Description(
        "m", target, ("GTVp",), FEATURES, Shaping(), CROPS, GROUPS, (Network("relu", 1, True, 0.5),), True, ""
    )
    return TargetModel(replace(told, **changes), (network,))


def built(case, *models):
    targets, findings = build_learned(case, [predict(case, model) for model in models])
    assert breaches(targets, targets.ctvs) == []
    return targets, {finding.code for finding in findings}


def test_a_model_that_draws_nothing_still_gives_the_gtv_and_says_so():
    case = case_of(tumour(1))
    targets, codes = built(case, within(-100))
    assert np.array_equal(whole(targets.ctvs["high"]), whole(Structure.union("", case.gtvs.all)))
    assert {"gtv-missed", "no-margin"} <= codes


def test_a_model_that_draws_everything_is_cropped_and_each_crop_is_told():
    case = case_of(tumour(2))
    targets, codes = built(case, within(1000))
    ctv = targets.ctvs["high"]
    assert not (whole(ctv) & (case.scan.hu < -500) & ~whole(case.gtvs.primary[0])).any()
    assert [share(case.anatomy[name], ctv) for name in ("SpinalCanal", "Bone_Hyoid", "VBs")] == [0, 0, 0]
    assert {"air", "outside", "SpinalCanal", "Bone_Hyoid", "VBs"} <= {each.by for each in targets.reductions}
    assert (ctv.origin, codes) == (Origin.PREDICTED, {"site-not-stated"})


def test_an_invaded_barrier_takes_nothing_and_an_estimate_nothing_from_the_high_dose():
    patient = estimated(neck(), "Bone_Hyoid")
    case = case_of(tumour(2), patient)
    case = replace(case, staging=replace(case.staging, invaded=frozenset(["VBs"])))
    high, low = (built(case, within(40, name))[0] for name in ("CTV_High", "CTV_Low"))
    assert share(case.anatomy["Bone_Hyoid"], high.ctvs["high"]) > 0.5
    assert share(case.anatomy["Bone_Hyoid"], low.ctvs["low"]) == 0
    assert (high.ctvs["high"].origin, low.ctvs["low"].origin) == (Origin.PREDICTED, Origin.ESTIMATED)
    assert {("VBs", "high", "it is invaded"), ("Bone_Hyoid", "high", "it is an estimate")} <= set(high.kept)


def test_models_that_disagree_are_nested():
    targets, _ = built(case_of(tumour(1)), within(3, "CTV_Low"), within(10, "CTV_7000"))
    assert [ctv.name for ctv in targets.ctvs.values()] == ["CTV_7000", "CTV_Low"]
    assert share(targets.ctvs["high"], targets.ctvs["low"]) == 1


def test_the_checks_catch_a_file_that_lacks_part_of_a_learned_target():
    case = case_of(tumour(1))
    targets, _ = built(case, within(10, "CTV_Mid"))
    shrunk, bare = built(case, within(8, "CTV_Mid"))[0].ctvs, {"mid": case.gtvs.primary[0]}
    assert "CTV_Mid lacks margin that no crop accounts for" in breaches(targets, shrunk)[0]
    assert "voxels of GTVn do not" in breaches(targets, bare)[0]


def test_anatomy_that_is_missing_or_estimated_marks_the_target():
    lacking, _ = built(case_of(tumour(1), without(neck(), "LN_Neck_II_L")), within(5))
    assert [gap.name for gap in lacking.gaps] == ["LN_Neck_II_L"]
    guessed, _ = built(case_of(tumour(1), estimated(neck(), "LN_Neck_II_L")), within(5))
    assert (guessed.ctvs["high"].origin, guessed.gaps) == (Origin.ESTIMATED, ())


def test_mirroring_the_patient_mirrors_the_target():
    case, model = case_of(tumour(2)), within(8, leftwards=0.3)

    def flipped(each):
        return Structure.from_mask(each.name, each.grid, whole(each)[..., ::-1])

    other = changed(case, case.scan, flipped, mirror_name)
    first, second = (built(each, model)[0].ctvs["high"] for each in (case, other))
    assert share(first, flipped(second)) > 0.98 < share(flipped(second), first)
    assert first.bounds_mm()[1, 0] > built(case, within(8))[0].ctvs["high"].bounds_mm()[1, 0]


@pytest.mark.parametrize(("axes", "flipped"), [((0, 1, 2), (0, 2)), ((2, 0, 1), (1,))])
def test_features_and_target_do_not_depend_on_how_the_scan_is_stored(axes, flipped):
    shaping = Shaping((4, 1, 1), (Morphology("close", (0, 3, 3)), Morphology("open", (4, 0, 0))))
    case, model = case_of(tumour(1)), within(8, shaping=shaping)
    cases = case, stored_as(case, axes, flipped)
    first, second = (built(each, model)[0].ctvs["high"] for each in cases)
    assert np.array_equal(whole(first), whole(moved(second, first.grid)))
    means = [Scene(each, FEATURES, is_whole=False).inputs(mirror=True).mean(axis=0) for each in cases]
    assert means[0] == pytest.approx(means[1], abs=0.01)


@pytest.mark.parametrize("how", [{"spacing_mm": (3, 1, 1)}, {"tilt": 0.2}, {"uneven": True}])
def test_a_learned_margin_is_as_wide_on_fine_tilted_and_uneven_scans(how):
    patient = neck(**how, z_mm=(-100, 10))
    case = case_of(Gtvs((ball("GTVp", patient[0].grid, (30, -30, -48), 10),), ()), patient, crops=())
    targets, _ = built(case, within(8, features=replace(FEATURES, reach_mm=20, finest_mm=2), crops=()))
    assert (targets.ctvs["high"].volume_cc * 750 / np.pi) ** (1 / 3) == pytest.approx(18, abs=1)
    assert targets.ctvs["high"].centre_mm == pytest.approx(case.gtvs.primary[0].centre_mm, abs=1)


def test_a_case_outside_the_groups_is_refused():
    places = {name: (mm - 3, mm + 3) for name, mm in profile_of(case_of(tumour(0)), is_whole=False).place_mm.items()}
    model = within(5, groups=(Group("tonsil", False, 5, 0, (10, 20), places),), beats_margins=False)
    assert built(case_of(tumour(6), site="tonsil"), model)[1] == {
        "few-patients",
        "unusual-size",
        "no-better-than-margin",
    }
    with pytest.raises(RefusedError, match=r"is tonsil, node-positive, and .* only on: tonsil, node-negative"):
        predict(case_of(tumour(1), site="tonsil"), model)
    for site in ("larynx", "nasopharynx"):
        with pytest.raises(RefusedError, match="at a site that the model has not seen"):
            predict(case_of(tumour(0, site=site), site="tonsil"), model)


@pytest.fixture
def stored(tmp_path):
    write_target_model(tmp_path, within(5).description, within(5).networks)
    return tmp_path


def test_a_stored_model_reads_back_whole_and_is_no_anatomy_model(stored):
    model = read_target_model(stored)
    assert replace(model.description, sha256="") == within(5).description
    assert np.array_equal(model.networks[0].layers[0][1], within(5).networks[0].layers[0][1])
    with pytest.raises(RefusedError, match="neckline targets --model"):
        read_bundle(stored)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 4}, "later release"),
        ({"sha256": "0"}, "checksum differs"),
        ({"target": "../CTV"}, "up to 15 letters"),
        ({"features": {"maps": ["tumour"]}}, "were changed"),
        ({"kind": "nnunet"}, "draws anatomy"),
    ],
)
def test_a_changed_model_is_refused(stored, change, cause):
    path = stored / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(RefusedError, match=cause):
        read_target_model(stored)
