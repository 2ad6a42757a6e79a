import pytest

from neckline.anatomy.names import NameMatcher
from neckline.io.identifiers import identifiers, scrubbed
from neckline.io.stored import Identity


@pytest.mark.parametrize(
    ("patient", "name", "shown"),
    [
        ("Smithers^Jo", "Smithers Jo boost2", "… … boost2"),
        ("Smithers^Jo", "SMITHERSboost joint", "…boost joint"),
        ("Smithers^Jo", "boost_MRN4711", "boost_…"),
        ("Müller^Hans", "Muller boost", "… boost"),
        ("王^小明", "王小明 boost", "…… boost"),
        ("Lens^Tom", "AC_Lens_L", "AC_Lens_L"),
        ("Brain^Tom", "Tom Brainstem", "… Brainstem"),
        ("AI-007", "AI_Parotid_L", "AI_Parotid_L"),
    ],
)
def test_the_patient_goes_and_the_organ_stays(patient, name, shown):
    words = identifiers(identities=[Identity(frozenset(), "MRN4711", patient)])
    assert scrubbed(name, words, NameMatcher()) == shown
