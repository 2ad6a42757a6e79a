import pytest
from io_phantoms import hook

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import template_for
from neckline.outcome.errors import RefusedError

AVAILABLE = ["Body", "Parotid_L", "Parotid_R"]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "clinic.toml").write_text(text, encoding=encoding)
    return template_for(AVAILABLE, tmp_path / "clinic.toml")


def test_a_template_saved_by_notepad_chooses_names_and_colours(tmp_path):
    text = 'structures = [{structure = "lt parotid", name = "Parótida I", colour = "#0A0b0C"}, {structure = "Body"}]'
    gland, body = (choice.applied(hook()) for choice in read(tmp_path, text, "utf-8-sig").structures)
    assert (gland.name, gland.colour, gland.kind) == ("Parótida I", (10, 11, 12), "ORGAN")
    assert (body.name, body.kind) == ("Body", "EXTERNAL")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ('{structure = "Liver"}', "no chosen model draws"),
        ('{structure = "Parotid_L", name = "Parotid R"}', "which means Parotid_R"),
        ('{structure = "Body", name = "A name of 17 char"}', "over 16"),
        ('{structure = "Body", name = "x"}, {structure = "Parotid_L", name = "X"}', "two structures"),
        ('{structure = "Parotid_L"}, {structure = "lt parotid"}', "two structures"),
        ('{structure = "Body"}, {structure = "Parotid_L", colr = "#000000"}', "structures.2.colr: unknown"),
        ('{structure = "Body", colour = [0, 0, 256]}', "0 to 255"),
        ('{structure = "Body", name = "Body^e"}', "estimate"),
        ("", "at least one"),
        ("{", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, entries, cause):
    with pytest.raises(RefusedError, match=cause):
        read(tmp_path, f"structures = [{entries}]")


def test_the_catalogue_uses_standard_names():
    assert [NameMatcher().match(name) for name in catalogue()] == list(catalogue())


@pytest.mark.parametrize(
    ("also", "names"),
    [(["parotid"], AVAILABLE), (["ALL"], AVAILABLE), (["rt parotid", "Parotid_R", "body"], ["Body", "Parotid_R"])],
)
def test_further_structures_are_asked_for_by_any_spelling(also, names):
    assert [choice.structure for choice in template_for(AVAILABLE, None, ["Body"], also).structures] == names


def test_asking_for_what_no_model_draws_is_refused():
    with pytest.raises(RefusedError, match="No chosen model draws 'liver'"):
        template_for(AVAILABLE, None, ["Body"], ["liver"])
