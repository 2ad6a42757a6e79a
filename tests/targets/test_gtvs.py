"""Finding the GTVs by name, and the nodes within them."""

from dataclasses import replace

import pytest
from target_phantoms import NODES, PRIMARIES, ball, built, case, levels_in, neck, node, share, whole

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure, StructureSet
from neckline.outcome.errors import RefusedError
from neckline.targets.findings import target_findings
from neckline.targets.gtvs import find_gtvs
from neckline.targets.lumps import pieces_of, union

GRID = neck()[0].grid


def found(*names, gtvp=(), gtvn=(), empty=()):
    drawn = [ball(name, GRID, (0, 0, -20 * at), 5) for at, name in enumerate(names)]
    given = StructureSet(GRID, (*drawn, *(Structure.empty(name, GRID) for name in empty)))
    gtvs, findings = find_gtvs(given, gtvp, gtvn, NameMatcher())
    return [s.name for s in gtvs.primary], [s.name for s in gtvs.nodal], [(f.code, f.structure) for f in findings]


@pytest.mark.parametrize("name", ["GTV", "GTV70", "GTVp", "gtv_t", "GTV primary", "GTVnx", "GTVp_1", "GTV-P left"])
def test_names_of_a_primary(name):
    assert found(name, "Parotid_L", "CTV_High", "LN_Neck_II_L", "LN_Neck_II-IV_R") == ([name], [], [])


@pytest.mark.parametrize(
    "name", ["GTVn", "GTV-N", "GTVn_1", "GTVn 2", "GTV_LN_L", "GTV node left 2", "GTVn L IIa", "GTVrpn", "GTV_R_LN2"]
)
def test_names_of_a_node(name):
    assert found("GTV", name) == (["GTV"], [name], [])


@pytest.mark.parametrize("names", [("GTV1", "GTV2"), ("GTVp", "GTV PET"), ("GTVp", "GTVn+5"), ("GTVn",), ("Body",)])
def test_doubt_is_refused(names):
    with pytest.raises(RefusedError, match="--gtvp"):
        found(*names)


@pytest.mark.parametrize("name", ["Node 1", "LN2", "Node L II", "left lymph node", "Tumor"])
def test_a_lesion_under_another_name_is_not_passed_over_silently(name):
    assert found("GTVp", name)[2] == [("gtv-unused", name)]


def test_gtvs_that_are_not_chosen_or_are_empty_are_told():
    _, nodal, findings = found("T", "GTVn1", "GTVn2", gtvp=["t"], gtvn=["GTVn1"], empty=["GTVn3"])
    assert (nodal, findings) == (["GTVn1"], [("gtv-unused", "GTVn2"), ("gtv-empty", "GTVn3")])


def one_roi(*parts, name="GTV"):
    return replace(union(parts), name=name)


@pytest.mark.parametrize("site", PRIMARIES)
def test_a_small_primary_is_told_from_large_nodes_in_its_structure(site):
    primary = ball("", GRID, PRIMARIES[site], 5)
    roi = one_roi(primary, ball("", GRID, (50, 16, -48), 18), node("IVA_R", GRID))
    disease = case("hn001" if site == "nasopharynx" else "dahanca", site, primary=roi).disease
    assert [node.levels[0] for node in disease.nodes] == ["LN_Neck_II_L", "LN_Neck_IVA_R"]
    assert (whole(union(disease.primary)) == whole(primary)).all()


def test_a_node_that_touches_the_primary_counts_as_both_also_beside_a_nodal_gtv():
    roi = one_roi(ball("", GRID, (18, 4, -48), 12), ball("", GRID, (40, 8, -48), 12))
    for nodal in ([], ["II_R"]):
        targets = built(primary=roi, nodes=nodal)
        assert "IB_L" in levels_in(targets, "mid")
        assert targets.case.disease.primary == (roi,)


def test_a_primary_that_is_named_so_or_is_n0_may_enter_a_level():
    roi = ball("GTV", GRID, (28, 4, -48), 14)
    assert (
        len(case(primary=roi).disease.nodes) == len(case(primary=replace(roi, name="GTVp"), n="1").disease.nodes) == 1
    )
    assert case(primary=roi, n="0").disease.nodes == case(primary=replace(roi, name="GTVp")).disease.nodes == ()


def test_a_piece_in_no_level_far_from_the_primary_counts_as_both():
    far = ball("", GRID, (62, -14, -14), 5)
    disease = case(primary=one_roi(ball("", GRID, (8, 4, 0), 8), far)).disease
    assert [node.in_primary for node in disease.nodes] == [True]
    assert share(far, union(disease.primary)) == 1


def test_a_tumour_in_the_central_level_is_a_primary_and_one_in_level_ii_is_not():
    assert case("dahanca", "larynx", primary=ball("GTV", GRID, (0, -36, -110), 7)).disease.nodes == ()
    with pytest.raises(RefusedError, match="unknown primary"):
        built(primary=ball("GTV", GRID, NODES["II"], 8))


def test_each_node_of_one_structure_keeps_its_outlines():
    parts = [node("II_L", GRID), node("II_R", GRID, 9)]
    pieces = pieces_of(replace(union(parts), outlines=parts[0].outlines + parts[1].outlines))
    assert sorted(len(piece.outlines) for piece in pieces) == [len(part.outlines) for part in parts]


def test_two_drawn_nodes_that_touch_are_still_two_for_the_category():
    nodes = [ball(f"GTVn{z}", GRID, (43, 16, z), 5) for z in (-42, -50)]
    assert case("dahanca", nodes=nodes).n_on(1) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": [ball("GTVn", GRID, (81, 73, -60), 4)]}, "GTVn lies outside the body"),
        ({"n": "2b"}, "no node was found"),
        ({"name": "rtog0225", "nodes": ["IB_L"], "picks": ("1",)}, "no lower dose"),
        ({"nodes": ["IB_L"], "picks": ("2",)}, "neither a nodal GTV"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(RefusedError, match=message):
        built(**options)


def test_a_primary_of_another_site_is_told():
    for site, is_told in (("larynx", True), ("nasopharynx", False)):
        findings = target_findings(built("hn001", primary=ball("GTVp", GRID, PRIMARIES[site], 6)))
        assert any(finding.code == "other-site" for finding in findings) == is_told


def test_a_primary_in_the_chest_is_refused():
    patient = neck((5, 5, 5), z_mm=(-260, 64))
    with pytest.raises(RefusedError, match="far from the pharynx"):
        built(primary=ball("GTVp", patient[0].grid, (30, 0, -235), 10), patient=patient)
