import pytest

from neckline.anatomy.names import NameMatcher
from neckline.outcome.errors import RefusedError

CLINIC = """
[aliases]
"PG 1" = "parotid_l"
SPINAL_CORD = "SpinalCanal"
Orbit_L = "Eye_L"
Skin = "-"
"Cord+5" = "SpinalCord_PRV05"
Boost = "CTV_High"
"""


@pytest.fixture
def matcher(tmp_path):
    def reading(text):
        (tmp_path / "clinic.toml").write_text(text, encoding="utf-8")
        return NameMatcher(tmp_path / "clinic.toml")

    return reading


@pytest.mark.parametrize("header", ["", "format = 1"])
def test_aliases_win_over_the_built_in_rules(matcher, header):
    expected = {
        "pg_1": "Parotid_L",
        "PG 1^e": "Parotid_L",
        "Spinal cord": "SpinalCanal",
        "Orbit_L": "Eye_L",
        "SKIN": None,
        "Cord+5": "SpinalCord_PRV05",
        "Boost": "CTV_High",
        "RT PAROTID": "Parotid_R",
    }
    match = matcher(header + CLINIC).match
    assert {name: match(name) for name in expected} == expected


@pytest.mark.parametrize("name", ["PG 11", "PG-1", "_PG 1", "PG 1 PRV"])
def test_an_alias_is_the_whole_name(matcher, name):
    assert matcher(CLINIC).match(name) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[aliases]\n"PG 1" = "Parotid_L"\npg_1 = "-"', "'PG 1' and 'pg_1' are the same name"),
        ('[aliases]\n"PG left" = "Parotid_R"', "says left, but Parotid_R is on the other side"),
        ('[aliases]\nPG = "Parotis_L"', "'Parotis_L' is not a TG-263 name .close: Parotid_L"),
        ('[aliases]\nPG = "PTV_3"', "not a TG-263 name"),
        ('[aliases]\n" " = "Brain"', "1 to 128 characters"),
        ('[aliases]\nParotid_L = ["PG"]', "at aliases.Parotid_L"),
        ('[alias]\nPG = "Parotid_L"', "at alias: unknown setting"),
        ("format = 2\n[aliases]", "at format"),
        ("", "at aliases: Field required"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(matcher, text, message):
    with pytest.raises(RefusedError, match=message):
        matcher(text)
