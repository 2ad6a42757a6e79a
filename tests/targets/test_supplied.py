"""A physician's own anatomy, levels in other units included."""

from dataclasses import replace

import pytest
from target_phantoms import block, estimated, neck, whole

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import template_for
from neckline.geometry import Origin
from neckline.segment.anatomy import Anatomy
from neckline.segment.organs import Organ, Status
from neckline.workflows.supplied import implausible, supplied_anatomy
from neckline.workflows.supplied_levels import with_merged_levels

SCAN, ESTIMATES = estimated(neck(), *neck()[1])


def used(*given, aliases=None):
    supplied = supplied_anatomy(given, catalogue(), NameMatcher(aliases), template_for(["Body"], None))
    organs = {name: Organ(name, Status.CONTOURED, structure) for name, structure in ESTIMATES.items()}
    organs |= {name: Organ(name, Status.SUPPLIED, structure) for name, structure in supplied.structures.items()}
    anatomy, findings = with_merged_levels(Anatomy(organs, []), supplied.merged)
    own = {name: organ.structure for name, organ in anatomy.organs.items() if organ.status is Status.SUPPLIED}
    return own, {finding.code for finding in [*supplied.findings, *findings, *implausible(anatomy, supplied)]}


def chain(name, bottom, top, x=(28, 60)):
    return block(name, SCAN.grid, x, (-10, 36), (bottom, top))


@pytest.mark.parametrize(
    ("name", "bottom", "top", "levels"),
    [
        ("LN_Neck_IV_L", -166, -112, "IVA IVB"),
        ("LN_Neck_IV_L", -152, -112, "IVA"),
        ("level V left", -140, -64, "VA VB"),
        ("LN_Neck_II-IV_L", -166, -20, "II III IVA IVB"),
        ("left level 2-3", -116, -20, "II III"),
    ],
)
def test_a_merged_level_is_divided_where_the_estimates_end_and_none_of_it_is_lost(name, bottom, top, levels):
    own, codes = used(drawn := chain(name, bottom, top))
    assert list(own) == [f"LN_Neck_{level}_L" for level in levels.split()]
    assert (sum(whole(part).astype(int) for part in own.values()) == whole(drawn)).all()
    assert all(own[name].box[0].start == ESTIMATES[name].box[0].start for name in list(own)[:-1])
    assert codes == {"supplied-merged"}


def test_halves_are_joined_and_a_level_drawn_alone_wins_over_a_chain():
    halves = chain("LN_Neck_IIA_L", -74, -24, (28, 40)), chain("LN_Neck_IIB_L", -74, -24, (41, 60))
    own, _ = used(chain("LN_Neck_II-IV_L", -166, -20), *halves, alone := chain("LN_Neck_III_L", -100, -80))
    assert own["LN_Neck_II_L"].origin is Origin.DRAWN
    assert (whole(own["LN_Neck_II_L"]) == whole(halves[0]) | whole(halves[1])).all()
    assert own["LN_Neck_III_L"].box == alone.box


@pytest.mark.parametrize("name", ["LN_Neck_IIA_L", "LN_Neck_Ib-V_L", "LN_Neck_VC_L"])
def test_a_level_that_cannot_be_used_is_told(name):
    assert used(chain(name, -100, -30)) == ({}, {"supplied-level-unused"})


def test_a_structure_that_does_not_fit_its_name_is_told():
    assert "supplied-wrong-side" in used(chain("Parotid_L", -40, -24, (-60, -40)))[1]
    assert "supplied-wrong-side" in used(chain("LN_Neck_V_L", -140, -64, (-60, -40)))[1]
    assert "supplied-unusual-size" in used(replace(ESTIMATES["Body"], name="Brainstem"))[1]
