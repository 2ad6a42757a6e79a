"""Tables 3 and 4 of Sjogreen et al., and the places where their steps, taken literally, would be unsafe."""

from dataclasses import replace

import numpy as np
import pytest
from target_phantoms import (
    ball,
    block,
    both,
    built,
    case,
    changed,
    estimated,
    levels_in,
    neck,
    node,
    share,
    whole,
    without,
)

from neckline.geometry import Origin, Scan
from neckline.outcome.errors import RefusedError
from neckline.targets.engine import build
from neckline.targets.findings import target_findings
from neckline.targets.lumps import union

SCAN, ANATOMY = neck()
GRID = SCAN.grid
ALWAYS, LOW = both("II", "III", "VA", "VIIA", "VIIB"), ("IVA", "IVB", "VB")


def codes(targets):
    return {(finding.code, finding.structure) for finding in target_findings(targets)}


@pytest.mark.parametrize(
    ("nodes", "with_ib", "with_low_neck"),
    [
        ([], "", ""),
        (["II_L", "III_R"], "LR", ""),
        (["II_L"], "L", ""),
        (["VA_R"], "R", ""),
        (["IVA_L", "VB_R"], "LR", "LR"),
        (["IVA_L", "II_R"], "LR", "L"),
        (["II_L", "VB_R"], "LR", "R"),
        (["II_L", "VB_L"], "L", "L"),
        (["IVA_R"], "R", "R"),
    ],
)
def test_table_3(nodes, with_ib, with_low_neck):
    targets = built(t=2, nodes=nodes)
    mid = ALWAYS | {f"IB_{side}" for side in with_ib} | {f"{level}_{side}" for level in LOW for side in with_low_neck}
    assert levels_in(targets, "mid") == mid
    assert levels_in(targets, "low") == mid | both(*LOW)
    assert "small" not in targets.ctvs


def test_t3_gets_level_ib_on_both_sides_and_is_told_that_the_rule_is_unsure():
    targets = built(t=3, nodes=["II_L"])
    assert both("IB") <= levels_in(targets, "mid")
    assert ("unsure-rule", None) in codes(targets)


def test_a_retropharyngeal_node_alone_adds_no_level_ib():
    assert levels_in(built(nodes=[node("VIIA_L", GRID, 4)]), "mid") == ALWAYS


def test_a_node_across_levels_iii_and_iv_counts_in_both():
    assert {"IVA_L", "VB_L"} <= levels_in(built(nodes=[ball("GTVn", GRID, (41, 10, -110), 8)]), "mid")


def test_a_node_in_no_level_has_its_margins_and_a_warning():
    targets = built(nodes=[ball("GTVn", GRID, (62, -14, -14), 5)])
    assert share(ball("", GRID, (62, -14, -14), 12), targets.ctvs["mid"]) == 1
    assert ("node-in-no-level", None) in codes(targets)


@pytest.mark.parametrize("small", [["IB_L"], ["IVA_R"], ["IB_L", "VB_R"]])
def test_table_4_gives_each_picked_node_the_lower_dose_and_no_other(small):
    targets = built(nodes=["II_L", *small], picks=tuple(f"GTVn {level}" for level in small))
    for level in small:
        assert share(node(level, GRID, 8.5), targets.ctvs["small"]) == 1
        assert share(node(level, GRID), targets.ctvs["high"]) == 0
    assert share(node("II_L", GRID), targets.ctvs["high"]) == 1
    assert share(node("II_L", GRID), targets.ctvs["small"]) == 0


def test_b7_a_small_node_has_the_full_dose_unless_picked():
    assert share(node("IVA_L", GRID), built(nodes=["IVA_L"]).ctvs["high"]) == 1


@pytest.mark.parametrize(
    "nodes",
    [
        [node("IVA_L", GRID, 12)],
        [node("IVA_L", GRID, (7.5, 7.5, 15))],  # a sphere of its volume measures 19 mm
        [ball("a", GRID, (39, 9, -125), 6), ball("b", GRID, (39, 9, -137), 6)],  # matted
        ["II_L"],
    ],
)
def test_b7_b9_the_lower_dose_is_refused_for_other_nodes(nodes):
    with pytest.raises(RefusedError, match="up to 20 mm in level IB"):
        built(nodes=nodes, picks=("1",))


def test_b1_the_back_of_each_maxillary_sinus_is_covered_and_not_its_front():
    mid = built().ctvs["mid"]
    for x in ((14, 36), (-36, -14)):
        assert share(block("", GRID, x, (-28, -20), (3, 33)), mid) == 1
        assert share(block("", GRID, x, (-52, -34), (3, 33)), mid) == 0


def test_b3_invaded_bone_keeps_its_margin_and_other_bone_does_not():
    bone = block("", GRID, 3, (17, 21), (-22, -18))
    beside, within = (ball("GTVp", GRID, (0, y, -20), 6) for y in (8, 13))
    assert share(bone, built(primary=beside).ctvs["mid"]) == 0
    assert share(bone, built(primary=beside, invaded=["VBs"]).ctvs["mid"]) == 1
    assert share(bone, (targets := built(primary=within)).ctvs["high"]) == 1
    assert ("gtv-in-barrier", "VBs") in codes(targets)


def test_b3_b4_tumour_in_the_brainstem_is_covered_and_its_margin_is_not():
    primary = ball("GTVp", GRID, (0, 20, 14), 11)
    targets = built(t=4, primary=primary)
    assert share(primary, targets.ctvs["high"]) == 1
    assert not (whole(targets.ctvs["high"]) & whole(ANATOMY["Brainstem"]) & ~whole(primary)).any()
    assert share(block("", GRID, 12, (34, 50), (-6, 46)), targets.ctvs["low"]) == 0
    assert ("gtv-in-organ", "Brainstem") in codes(targets)
    assert {(r.dose, r.asked_mm) for r in targets.reductions if r.by == "Brainstem"} == {("high", 3), ("mid", 8)}


def test_an_estimate_takes_no_margin_from_the_high_dose():
    targets = built(t=4, primary=ball("GTVp", GRID, (0, 19, 14), 8), patient=estimated(neck(), "Brainstem"))
    assert share(ball("", GRID, (0, 19, 14), 10.5), targets.ctvs["high"]) == 1
    assert [ctv.origin is Origin.ESTIMATED for ctv in targets.ctvs.values()] == [False, True, True]
    assert ("margin-in-estimate", "Brainstem") in codes(targets)


def test_b5_clean_up_spares_a_thread_of_tumour_and_a_lone_foramen():
    primary = union([ball("GTVp", GRID, (8, 4, 0), 6), block("", GRID, (10, 12), (14, 40), (1, 3))])
    foramen = block("For_Ovale_L", GRID, (65, 67), (-31, -29), (20, 24))
    targets = built(primary=primary, patient=(SCAN, ANATOMY | {"For_Ovale_L": foramen}))
    assert share(primary, targets.ctvs["high"]) == share(foramen, targets.ctvs["mid"]) == 1


def test_b6_b24_smoothing_enters_neither_the_spine_nor_the_larynx():
    low = built(t=4, nodes=["III_L", "III_R"]).ctvs["low"]
    assert share(ANATOMY["SpinalCord"], low) == share(ANATOMY["VBs"], low) == 0
    assert share(block("", GRID, 10, (-20, 10), (-160, -70)), low) == 0


def test_b10_sides_are_the_patients_and_not_the_images():
    """The whole patient lies in the image's left half."""
    original = case(nodes=["II_R"])
    origins = GRID.slice_origins_mm - 70 * GRID.column_step_mm
    grid = replace(GRID, slice_origins_mm=origins, columns=GRID.columns + 70)
    scan = Scan(np.pad(SCAN.hu, ((0, 0), (0, 0), (70, 0)), constant_values=-1000), grid)
    moved = changed(
        original,
        scan,
        lambda s: replace(s, grid=grid, box=(*s.box[:2], slice(s.box[2].start + 70, s.box[2].stop + 70))),
    )
    assert levels_in(build(moved), "mid") == ALWAYS | {"IB_R"}


def test_b11_each_required_region_is_covered_approximated_or_missing():
    targets = built(patient=estimated(without(neck(), "For_Ovale_L"), "Spc_Paraphar_R"))
    states = {each.name: each.state for each in targets.required}
    assert [states[name] for name in ("Clivus", "Spc_Paraphar_R", "For_Ovale_L")] == [
        "covered",
        "approximated",
        "missing",
    ]
    assert ("incomplete", "For_Ovale_L") in codes(targets)


def test_b18_the_sphenoid_sinus_goes_by_t_category_and_by_the_tumour():
    roof = block("", GRID, 10, (-12, 2), (36, 42))
    assert share(roof, built(t=2, nodes=["II_L", "II_R"], n="2").ctvs["mid"]) == 0
    assert share(roof, built(t=3).ctvs["mid"]) == 1
    assert share(roof, built(t=1, primary=ball("GTVp", GRID, (0, 0, 17), 6)).ctvs["mid"]) == 1


def test_b19_clivus_and_cavernous_sinus():
    primary = ball("GTVp", GRID, (13, 0, 0), 6)
    free, unknown, invaded = (built(t=3, primary=primary, invaded=each).ctvs["mid"] for each in ((), None, ["Clivus"]))
    assert share(block("", GRID, 12, (14, 18), (0, 38)), free) == 1
    assert share(block("", GRID, 8, (22, 26), (0, 38)), free) == 0
    assert share(ANATOMY["Clivus"], unknown) == share(ANATOMY["Clivus"], invaded) == 1
    assert share(ANATOMY["Sinus_Cavern_L"], free) == 1 > share(ANATOMY["Sinus_Cavern_R"], free)


@pytest.mark.parametrize("name", ["hn001", "rtog0225", "international-2018"])
def test_b14_b23_b27_required_anatomy_is_whole_after_smoothing_air_included(name):
    targets = built(name)
    assert {"Nasopharynx", "LN_Neck_VIIA_R", "LN_Neck_VIIB_L"} <= {each.name for each in targets.required}
    assert all(each.share == 1 for each in targets.required)


def test_b26_three_millimetres_reach_the_next_thick_slice():
    targets = built(patient=neck((5, 2.5, 2.5)))
    gtv, high = targets.case.gtvs.primary[0].box[0], targets.ctvs["high"].box[0]
    assert (high.start, high.stop) == (gtv.start - 1, gtv.stop + 1)


def test_a_scan_that_ends_in_the_tumour_or_a_level_gives_named_gaps():
    gaps = built(nodes=["III_L"], patient=neck(z_mm=(-94, 64))).gaps
    assert {"GTVn III_L", "LN_Neck_III_R", "LN_Neck_IVA_L", "CTV_High"} <= {gap.name for gap in gaps}
