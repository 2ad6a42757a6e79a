"""The rows of Biau et al., and the margins of the other sites."""

import pytest
from target_phantoms import PRIMARIES, ball, block, both, built, case, neck, share

from neckline.targets.elective import wanted
from neckline.targets.findings import target_findings

GRID = neck()[0].grid
N1, N2 = ["II_L"], ["II_L", "III_L"]
N3 = [ball("GTVn", GRID, (43, 12, -80), (6, 6, 31))]
FRONT = ball("GTVn", GRID, (43, -1, -58), 6)
CHAIN = "II III IVA"


@pytest.mark.parametrize(
    ("site", "t", "nodes", "invaded", "left", "right", "central"),
    [
        ("oral-cavity", 2, [], [], "IB II III", "IB II III", "IA"),
        ("oral-cavity", 2, N1, ["oral-tongue"], f"IB {CHAIN}", f"IB {CHAIN}", "IA"),
        ("oral-cavity", 2, ["III_L"], [], f"IB {CHAIN}", "IB II III", "IA"),
        ("oral-cavity", 2, N2, [], f"IB {CHAIN} VA VB", "IB II III", "IA"),
        ("oral-cavity", 2, N3, [], f"IB {CHAIN} VA VB VIIB", "IB II III", "IA"),
        ("oropharynx", 2, [], [], CHAIN, CHAIN, ""),
        ("oropharynx", 2, N1, ["posterior-wall"], f"{CHAIN} VIIA", f"{CHAIN} VIIA", ""),
        ("oropharynx", 2, N1, ["oral-tongue"], f"IB {CHAIN}", CHAIN, ""),
        ("oropharynx", 2, [], ["Cavity_Oral"], f"IB {CHAIN}", CHAIN, ""),
        ("oropharynx", 2, [FRONT], [], f"IB {CHAIN}", CHAIN, ""),
        ("oropharynx", 2, ["IVA_L"], [], f"{CHAIN} IVB", CHAIN, ""),
        ("oropharynx", 2, N2, [], f"IB {CHAIN} VA VB VIIA", CHAIN, ""),
        ("oropharynx", 2, N3, [], f"IB {CHAIN} VA VB VIIA VIIB", CHAIN, ""),
        ("hypopharynx", 2, [], [], CHAIN, CHAIN, ""),
        ("hypopharynx", 2, [], ["piriform-apex"], CHAIN, CHAIN, "VI"),
        ("hypopharynx", 2, [], ["Esophagus"], CHAIN, CHAIN, "VI"),
        ("hypopharynx", 2, N1, [], f"IB {CHAIN} VA VB VIIA", CHAIN, ""),
        ("hypopharynx", 2, N3, [], f"IB {CHAIN} VA VB VIIA VIIB", CHAIN, "VI"),
        ("larynx", 2, N1, [], CHAIN, CHAIN, ""),
        ("larynx", 2, [], ["subglottis"], CHAIN, CHAIN, "VI"),
        ("larynx", 2, N2, [], f"{CHAIN} VA VB", CHAIN, ""),
        ("larynx", 2, [FRONT, "III_L"], [], f"IB {CHAIN} VA VB", CHAIN, ""),
        ("larynx", 2, N3, [], f"IB {CHAIN} VA VB VIIB", CHAIN, "VI"),
        ("larynx", 2, ["IB_R"], [], CHAIN, f"IB {CHAIN}", ""),
        ("glottis", 1, [], [], "", "", ""),
        ("glottis", 1, N1, [], CHAIN, CHAIN, ""),
        ("glottis", 2, [], [], CHAIN, CHAIN, ""),
    ],
)
def test_a_row(site, t, nodes, invaded, left, right, central):
    expected = {f"{level}_{side}" for side, text in (("L", left), ("R", right)) for level in text.split()}
    assert levels(case("five-plus-five", site, t, nodes, invaded=invaded)) == expected | set(central.split())


def levels(case):
    return {name.removeprefix("LN_Neck_") for _, name, _ in wanted(case)}


def test_n2c_gives_each_side_its_own_row():
    found = levels(case("five-plus-five", "oropharynx", 2, [*N2, "II_R"], n="2c"))
    assert found == both(*CHAIN.split()) | {"IB_L", "VA_L", "VB_L", "VIIA_L"}


@pytest.mark.parametrize("n", ["2a", "2b", "2c", "3"])
def test_a_stated_category_is_not_lowered_by_what_is_drawn(n):
    assert "VA_L" in levels(case("five-plus-five", "oropharynx", 2, N1, n=n))


def test_dahanca_covers_two_centimetres_beyond_a_node():
    low = built("dahanca", "oropharynx", 2, [ball("GTVn", GRID, (40, 18, -32), 5)]).ctvs["low"]
    assert share(block("", GRID, (36, 50), (10, 27), (-24, -10)), low) == 1
    assert share(block("", GRID, (-50, -36), (10, 27), (-20, 4)), low) == 0


def test_a_t1_glottis_has_one_margin():
    ctvs = built("five-plus-five", "glottis", 1).ctvs
    assert ctvs["high"].volume_cc == ctvs["low"].volume_cc


def test_the_hypopharynx_has_15_mm_lengthwise():
    targets = built("five-plus-five", "hypopharynx", 2, patient=neck((2.5, 2.5, 2.5)))
    beyond = targets.ctvs["mid"].bounds_mm()[:, 2] - targets.case.gtvs.primary[0].bounds_mm()[:, 2]
    assert beyond == pytest.approx([-15, 15], abs=1.25)


def test_a_margin_neither_enters_air_nor_hops_across_it():
    patient = neck((3, 2, 2))
    scan, grid = patient[0], patient[0].grid
    hu = scan.hu.copy()
    hu[block("", grid, (22, 25), (-60, 60), (-150, 0)).box] = -1000
    primary = ball("GTVp", grid, (14, 0, -94), 5)
    targets = built("dahanca", "larynx", 2, primary=primary, patient=(type(scan)(hu, grid), patient[1]))
    assert targets.ctvs["mid"].bounds_mm()[1, 0] < 22
    assert {"air", "beyond a barrier"} <= {each.by for each in targets.reductions}


def test_a_barrier_is_invaded_if_a_part_of_it_is():
    primary, bone = ball("GTVp", GRID, (10, 4, 4), 6), block("", GRID, (8, 12), (14, 18), (2, 6))
    intact, invaded = (built("dahanca", "oropharynx", 4, primary=primary, invaded=x) for x in ([], ["Clivus"]))
    assert (share(bone, intact.ctvs["mid"]), share(bone, invaded.ctvs["mid"])) == (0, 1)


def test_what_no_rule_can_draw_or_use_is_told():
    primary = ball("GTVp", GRID, PRIMARIES["oral-cavity"], 6)
    targets = built("dahanca", "oral-cavity", 2, primary=primary, invaded=["buccal-mucosa", "Orbit_L"])
    messages = {finding.code: finding.message for finding in target_findings(targets)}
    assert "Level IX" in messages["by-hand"]
    assert messages["invaded-no-rule"].startswith("Orbit_L")
