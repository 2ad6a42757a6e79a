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
