import pytest

from neckline.anatomy.names import NameMatcher
from neckline.outcome.errors import RefusedError
from neckline.study.affixes import combined_sources
from neckline.study.plan import StudyPlan

ORGANS = ("Parotid_L", "Parotid_R", "Brainstem", "SpinalCord", "Esophagus")


def sources_of(names, reference="Expert"):
    return combined_sources(names, StudyPlan(reference=reference), NameMatcher())


def test_a_model_named_l_is_not_taken_for_a_side():
    names = [f"{source}_{organ}" for source in ("Expert", "D", "L", "M") for organ in ORGANS]
    affixes, bare_is_reference = sources_of([*names, "L_Cochlea"])
    assert (affixes.sources, bare_is_reference) == (["Expert", "D", "L", "M"], False)
    assert ["_".join(affixes.split(name)) for name in names] == names
    assert affixes.split("L_Cochlea") is None


def test_helper_structures_are_no_source():
    affixes, bare_is_reference = sources_of([*ORGANS, *(f"MV {organ}" for organ in ORGANS), "z_Brainstem"])
    assert (affixes.sources, bare_is_reference) == (["Expert", "MV"], True)


def test_a_misspelt_reference_is_refused():
    names = [f"{source}_{organ}" for source in ("Expert", "A") for organ in ORGANS]
    with pytest.raises(RefusedError, match="seem to be: A, Expert"):
        sources_of([*names, "Body"], "Exprt")


@pytest.mark.parametrize(
    ("spelling", "source"),
    [("L_{}", "L"), ("{} (Limbus)", "Limbus"), ("[MV]{}", "MV"), ("AI Rad {}", "AI Rad"), ("{}_AI_v2", "AI_v2")],
)
@pytest.mark.parametrize("left", ["Parotid-Lt", "Parotid_Left", "Left Parotid", "Parotid (L)"])
def test_each_vendor_is_found_and_none_is_invented(spelling, source, left):
    organs = [left, "Spinal_Cord"]
    affixes, _ = sources_of([*organs, *map("D_{}".format, organs), *map(spelling.format, organs)])
    assert (sorted(affixes.sources), affixes.overlooked) == (sorted(["Expert", "D", source]), ())
    assert [affixes.split(spelling.format(name)) for name in organs] == [(source, name) for name in organs]


def test_what_looks_like_a_vendor_but_is_not_taken_for_one_is_told():
    spellings = ("{}", "MV_{}", "AI_{}_v2", "{} + 3mm")
    affixes, _ = sources_of([spelling.format(organ) for spelling in spellings for organ in ORGANS])
    assert (affixes.sources, affixes.overlooked) == (["Expert", "MV"], ("AI_*_v2",))
