import json
import re
from dataclasses import replace

import pytest
from listed_models import hollow_model

from neckline.anatomy.catalogue import catalogue, mirror_name, side
from neckline.anatomy.names import NameMatcher
from neckline.models.bundle import read_bundle
from neckline.models.chosen import choose
from neckline.models.imported import Handling
from neckline.models.label_names import check_labels, matched_listing, stated_side
from neckline.models.listed import check_landmarks, read_listed
from neckline.models.listing import read_listing, shipped_listings
from neckline.outcome.errors import RefusedError
from neckline.workflows.contour import Settings

SHIPPED = {name: read_listing(path) for name, path in shipped_listings().items()}
GLANDS = SHIPPED["totalseg-glands"]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path))
    return lambda *names: [hollow_model(tmp_path, name) for name in names]


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_listing_is_sound(name):
    listing, matcher, built_in = SHIPPED[name], NameMatcher(), read_bundle().names
    check_landmarks(listing)
    assert listing.name == name
    assert all(file.address.startswith("https://github.com/") for file in listing.archive.files)
    assert listing.handling.mirror_axes == ()
    for structure, part in listing.structures.items():
        assert (matcher.match(structure), len(structure) <= 16) == (structure, True)
        assert mirror_name(structure) in listing.structures
        assert part.own_side or {
            stated_side(label.replace("Eye_A", "").replace("Eye_P", "")) for label in part.labels
        } == {side(structure)}
        assert structure in built_in or part.place or catalogue()[structure].place


def test_the_catalogues_places_are_drawn_by_the_built_in_model():
    built_in = set(read_bundle().names)
    for name, facts in catalogue().items():
        assert not facts.place or set(facts.place.names_for(name)) <= built_in
        assert not facts.under or facts.under + name[-2:] * abs(side(name)) in catalogue()


def test_what_is_defined_otherwise_never_replaces_ours():
    theirs = {name for listing in SHIPPED.values() for name in listing.structures}
    assert not theirs & {"Nasopharynx", "Cavity_Nasal", "Air_Pharynx", "Larynx", "SpinalCord", "SpinalCanal", "VBs"}
    assert [GLANDS.ids[GLANDS.structures[f"Glnd_Submand_{end}"].labels[0]] for end in "RL"] == [9, 10]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 2\nnew = 1", "later release"),
        ('name = "hnlnl"', 'name = "../x"', "small letters"),
        ('name = "hnlnl"', 'name = "con"', "reserved"),
        ('"2d/', '"../2d/', "relative path"),
        ('labels = ["Ia"]', 'labels = ["1a"]', "'1a' is not under"),
        ("LN_Neck_IA =", "body =", "comes from the image"),
        ("LN_Neck_VIIA_L =", "LN_Neck_VIIA =", "must end in _L or _R"),
        ('"SPL"', '"SPP"', "orientation"),
        ("Export.z01", "Export.z02", "after its .z01"),
        ("largest_piece", "largest_peace", "unknown setting"),
        ('"Clivus"', '"Klivus"', "nearest are Clivus"),
    ],
)
def test_a_faulty_listing_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "own.toml").write_text(shipped_listings()["hnlnl"].read_text().replace(old, new))
    with pytest.raises(RefusedError, match=re.escape(cause)):
        check_landmarks(read_listing(tmp_path / "own.toml"))


def test_the_models_own_label_names_confirm_or_contradict_its_listing():
    assert check_labels(GLANDS, GLANDS.labels | {1: "Eye Left", 7: "Parotid_L"}) == []
    (finding,) = check_labels(GLANDS, GLANDS.labels | {18: "velum", 19: "19"})
    assert "soft_palate (there 'velum'), hard_palate" in finding.message
    swapped = {9: GLANDS.labels[10], 10: GLANDS.labels[9]}
    for changed in (swapped, {7: "spit_r"}, {7: "Mandible"}, {20: "more"}):
        with pytest.raises(RefusedError, match="listing"):
            check_labels(GLANDS, GLANDS.labels | changed)


def test_without_a_listing_names_are_matched_and_unknown_ones_kept(tmp_path):
    names = [
        "Parotis li",
        "maxillary sinus",
        "level V right",
        'Ø "flap"',
        "body",
        "cord",
        "spinal cord",
        "GTVp",
        "a\\b",
    ]
    model = replace(hollow_model(tmp_path, "hnlnl").imported.description, labels=dict(enumerate(names, 1)))
    text = matched_listing(replace(model, handling=Handling("SAR")), NameMatcher(), {})
    (tmp_path / "own.toml").write_text(text, "utf-8")
    listing = read_listing(tmp_path / "own.toml")
    assert list(listing.structures) == [
        *("Parotid_L", "Sinus_Maxilry_L", "Sinus_Maxilry_R", "LN_Neck_VA_R", "LN_Neck_VB_R"),
        *('Ø "flap"', "cord", "spinal cord", "GTVp", "Label 9"),
    ]
    assert [name for name, part in listing.structures.items() if part.on_request] == ["GTVp"]
    assert listing.handling == Handling("SAR")


def test_an_edited_listing_changes_the_handling_and_the_hash(installed):
    (before,) = installed("hnlnl")
    path = before.imported.folder / "listing.toml"
    path.write_text(path.read_text().replace('"SPL"', '"SAR"'))
    after = read_listed(path.parent)
    assert (after.imported.description.handling.orientation, after.sha256 == before.sha256) == ("SAR", False)


def test_sources_go_by_rank_unless_the_user_orders_them(installed):
    installed("cads-head-neck", "totalseg-glands")

    def sources(*asked, name="Parotid_L"):
        return [model.name for model in choose(asked).sources(name)]

    assert sources() == ["totalseg-glands", "cads-head-neck"]
    assert sources("CADS-head-neck", "built-in", "totalseg-glands") == ["cads-head-neck"]
    assert sources("built-in", "totalseg-glands", name="Eye_L") == ["totalseg-glands"]
    assert sources("built-in") == []


def test_all_open_models_go_together_in_one_template(installed):
    usual = [choice.structure for choice in Settings().loaded[1].structures]
    installed(*SHIPPED)
    now = [choice.structure for choice in Settings().loaded[1].structures]
    assert now[: len(usual)] == usual
    assert ("Pituitary" in now, "Trachea" in now, "Trachea" in Settings().available) == (True, False, True)
    assert [choice.structure for choice in Settings(["built-in"]).loaded[1].structures] == usual


def test_what_is_no_usable_contouring_model_says_so(installed, tmp_path):
    (model,) = installed("totalseg-face")
    (model.imported.folder / "none.onnx").unlink()
    (tmp_path / ".own").mkdir()
    (tmp_path / ".own" / "model.json").write_text(json.dumps({"format": 3, "kind": "target"}))
    for asked, cause in (
        ([], "neckline models remove totalseg-face"),
        (["hnlnl"], "neckline models install hnlnl"),
        (["nothing"], "no model's folder or name"),
        ([tmp_path / ".own"], "draws a target, not anatomy"),
    ):
        with pytest.raises(RefusedError, match=cause):
            choose(asked)
