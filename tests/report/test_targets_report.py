"""The targets' report, on a neck of balls whose answers are known."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest

from neckline.geometry import Grid, Origin, Scan, Structure, StructureSet
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.record import RunRecord
from neckline.report import targets_tables as tables
from neckline.report.targets import write_targets_report
from neckline.report.targets_pictures import Painter
from neckline.targets.audit import audit
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.findings import target_findings
from neckline.targets.gtvs import Gtvs
from neckline.targets.guarantees import GUARANTEES
from neckline.targets.protocol import Crop, Margin, Protocol, Region, Reminder, SmallNodes, When
from neckline.targets.staging import Staging

AXIAL = Grid.axial((50, 60, 70), (2, 2, 2), (-69, -59, -50))
FEET_FIRST = Grid.from_affine(np.diag([-1, 1, -1, 1]) @ AXIAL.affine, AXIAL.shape)
_COS, _SIN = np.cos(0.15), np.sin(0.15)
TILTED = Grid.from_affine(
    np.array([[1, 0, 0, 0], [0, _COS, -_SIN, 0], [0, _SIN, _COS, 0], [0, 0, 0, 1]]) @ AXIAL.affine, AXIAL.shape
)
MARKUP = "<script>x</script>"
PROTOCOL = Protocol(
    1,
    f"Based on {MARKUP}",
    ("nasopharynx",),
    small_nodes=SmallNodes(why="Small nodes", source="L", levels=("II",), longest_mm=20),
    margins=(
        Margin(why="Near the primary", source="P", around="primary", mm=4, to="high"),
        Margin(why="Near nodes", source="P", around="nodes", mm=4, to="high"),
        Margin(why="Near small nodes", source="P", around="nodes", mm=4, to="small"),
        Margin(why=f"Far {MARKUP}", source="M", around="primary", mm=10, to="mid"),
    ),
    regions=(
        Region(why="The levels", source="P", cover=("LN_Neck_II",), to="low"),
        Region(why="The foramina", source="R", cover=("For_Ovale",), to="mid", when=(When(t=(3,)),)),
        Region(why="With spread", source="M", cover=("LN_Neck_II",), to="mid", when=(When(ene=True),)),
        Region(why="Only for T4", source="M?", cover=("Clivus",), to="mid", when=(When(t=(4,)),)),
    ),
    crops=(Crop(why="Spare organs", source="P", remove=("Brainstem", "Brain"), critical=True),),
    reminders=(Reminder(why="The muscle", source="M"),),
)


def ball(name, grid, centre_mm, radius_mm, origin=Origin.DRAWN):
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Structure.from_mask(name, grid, np.linalg.norm(points - centre_mm, axis=-1) <= radius_mm, origin=origin)


def built(grid=AXIAL, staging=None, nodes=True, picks=()):
    anatomy = [
        ball("Brainstem", grid, (0, 24, 14), 10),
        ball("Brain", grid, (0, 0, 30), 8, Origin.ESTIMATED),
        ball("For_Ovale_L", grid, (24, 0, 30), 4, Origin.ESTIMATED),
        *(ball(f"Eye_{end}", grid, (x, -40, 30), 8) for end, x in (("L", 30), ("R", -30))),
        *(ball(f"LN_Neck_II_{end}", grid, (x, 0, -20), 15) for end, x in (("L", 40), ("R", -40))),
    ]
    nodal = (ball("GTVn", grid, (40, 0, -20), 7),) if nodes else ()
    gtvs = Gtvs((ball(f"GTV {MARKUP}", grid, (0, 0, 14), 8),), nodal)
    scan, staging = Scan(np.zeros(grid.shape, np.int16), grid), staging or Staging("nasopharynx", 3)
    return build(Case(scan, PROTOCOL, gtvs, staging, {each.name: each for each in anatomy}, small_nodes=picks))


def exported(targets):
    return StructureSet(targets.canvas.grid, tuple(replace(c, colour=(1, 2, 3)) for c in targets.ctvs.values()))


def page_of(folder, targets, audits=()):
    record = RunRecord("targets", findings=[Finding(Severity.NOTE, "a", "A note."), *target_findings(targets)])
    write_targets_report(folder / "report.html", targets, audits, exported(targets), record)
    return (folder / "report.html").read_text(encoding="utf-8")


def section(page, title):
    """Its words."""
    own = page.split(f"<h2>{title}")[1].split("<h2>")[0]
    return " ".join(html.unescape(re.sub(r"<svg.*?</svg>|<[^>]+>", " ", own, flags=re.S)).split())


@pytest.fixture(scope="module")
def targets():
    return built()


@pytest.fixture(scope="module")
def page(tmp_path_factory, targets):
    return page_of(tmp_path_factory.mktemp("report"), targets)


def test_problems_come_first_and_mark_only_the_targets_they_concern(page):
    assert page.index("The targets are incomplete") < page.index("<h2>")
    assert section(page, "Findings").startswith("Problem For_Ovale_R")
    marks = r"CTV_High [\d.]+ cc CTV_Mid [\d.]+ cc estimated incomplete For_Ovale_R CTV_Low [\d.]+ cc estimated incom"
    assert re.search(marks, section(page, "Targets"))


def test_unknown_is_told_from_no(page, tmp_path):
    assert "N category unknown Extranodal extension unknown Invaded unknown" in section(page, "The case")
    assert "not postoperative" in section(page, "The case")
    stated = page_of(tmp_path, built(staging=Staging("nasopharynx", 2, "0", False, frozenset()), nodes=False))
    assert "N category N0 Extranodal extension no Invaded none" in section(stated, "The case")
    assert "The targets are incomplete" not in stated
    assert "No node was found" in section(stated, "Nodes")


def test_users_text_stays_text_and_nothing_is_loaded(page):
    assert "<script" not in page
    assert all(MARKUP in section(page, title) for title in ("The case", "Targets", "What each rule"))
    assert not re.search(r'(href|src)="(?!data:)', page)


def test_a_node_has_its_side_level_dose_and_sizes(page, targets, tmp_path):
    node = targets.case.disease.nodes[0]
    told = f"Node 1 left, level II CTV_High Longest {node.longest_mm:.1f} mm, as a sphere {node.sphere_mm:.1f} mm"
    assert told in section(page, "Nodes")
    assert "level II CTV_SmallNode" in section(page_of(tmp_path, built(picks=("1",))), "Nodes")


def test_each_rule_has_its_volume_source_and_marks(page, targets):
    told, anatomy = section(page, "What each rule"), targets.case.anatomy
    both_cc = anatomy["LN_Neck_II_L"].volume_cc + anatomy["LN_Neck_II_R"].volume_cc
    assert f"+{both_cc:.1f} cc The levels (LN_Neck_II_L, LN_Neck_II_R) P" in told
    assert "With spread (LN_Neck_II_L) M unchecked on unknown" in told
    assert re.search("\N{MINUS SIGN}" + r"[\d.]+ cc Spare organs \(Brainstem, Brain\) P on estimate", told)


def test_reduced_and_kept_margins_are_told(page, targets):
    told = section(page, "Reduced margins")
    achieved, low, high = map(float, re.search(r"primary Brainstem 10 (\S+) (\S+) to (\S+)", told).groups())
    reduction = next(each for each in targets.reductions if each.by == "Brainstem")
    assert 0 <= reduction.achieved_mm - achieved + 1e-6 < 0.1
    assert (low, high) == (min(reduction.slices_mm), max(reduction.slices_mm))
    assert "CTV_High goes into Brain , because it is an estimate" in told


@pytest.mark.parametrize("grid", [AXIAL, FEET_FIRST, TILTED])
def test_the_picture_of_a_reduced_margin_goes_through_its_narrowest_place(grid, tmp_path):
    targets = built(grid)
    reduction = next(each for each in targets.reductions if each.by == "Brainstem")
    pictures = Painter(targets, exported(targets)).reduction(reduction)
    assert [picture.position_mm for picture in pictures] == pytest.approx([14, 15, 0], abs=3.5)
    assert all(len(picture.outlines) >= 3 for picture in pictures)
    assert page_of(tmp_path, targets).count("<svg") > 20


@pytest.mark.parametrize("grid", [AXIAL, FEET_FIRST])
def test_the_strip_runs_down_the_whole_target(grid):
    targets = built(grid)
    heights = [picture.position_mm for picture in Painter(targets, exported(targets)).strip()]
    assert heights == sorted(heights, reverse=True)
    assert [heights[-1], heights[0]] == pytest.approx(targets.ctvs["low"].bounds_mm()[:, 2])


def test_required_regions_are_covered_approximated_or_missing(page):
    told = section(page, "Required regions")
    assert "missing For_Ovale_R approximated For_Ovale_L* 100%" in told
    assert "covered LN_Neck_II_L 100% LN_Neck_II_R 100%" in told
    assert "CTV_Mid takes in For_Ovale_L* CTV_Mid is cropped by Brain" in section(page, "What rests on")


def test_unchecked_rules_are_listed_and_unused_ones_folded_away(page):
    shown, folded = section(page, "Rules not checked").split("further rule(s)")
    assert all(why in shown for why in ("Far", "The foramina", "With spread", "The muscle"))
    assert "The levels" not in shown
    assert "Only for T4 M? unchecked" in folded
    assert all(guarantee in section(page, "Checked on") for guarantee in GUARANTEES)


def test_an_audit_shows_scores_and_what_is_left_out(targets, tmp_path):
    low = targets.ctvs["low"]
    one_sided = low.mask & ~targets.case.anatomy["LN_Neck_II_R"].mask_in(low.box)
    own = {"high": [targets.ctvs["high"]], "low": [Structure.from_mask("Mine", AXIAL, one_sided, low.box)]}
    told = section(page_of(tmp_path, targets, [audit(targets, "Yours", own)]), "Audit: Yours")
    assert "CTV_High 1.00" in told
    assert "CTV-Expansion 1.00" in told
    assert re.search(r"CTV-Overall 0\.\d\d", told)
    assert re.search(r"The levels P CTV_Low LN_Neck_II_R [\d.]+ cc at .34\.0 to .6\.0", told)
    assert "not audited" not in told


def test_an_audit_says_which_doses_it_did_not_see(targets, tmp_path):
    page = page_of(tmp_path, targets, [audit(targets, "Yours", {"high": [targets.ctvs["high"]]})])
    assert "not audited No CTV was given for the intermediate and low doses" in section(page, "Audit: Yours")


def test_slices_are_joined_into_runs_however_they_are_spaced():
    heights = np.array([-5, -2.5, 0, 5, 10, 11])
    assert tables.slice_ranges([-2.5, 0, 5, 11], heights) == "\N{MINUS SIGN}2.5 to 5.0, 11.0"
    assert tables.slice_ranges([], heights) == ""
