"""Imported models beside the built-in one, on the demo patient. It is segmented once."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from listed_models import by_another_hand, exchanged, hollow_model, moved, painted, with_wrong_sides
from nnunet_trained import folders

from neckline.geometry import Grid, Origin, Scan, Structure, regrid
from neckline.io.ct import read_ct
from neckline.models.bundle import read_bundle
from neckline.models.chosen import choose
from neckline.outcome.progress import silent
from neckline.segment import combining, listed
from neckline.segment.anatomy import Segmenter
from neckline.segment.dividing import divided_at, floor_mm
from neckline.segment.organs import Status
from neckline.segment.reference import Reference
from neckline.workflows.contour import Settings, contour
from neckline.workflows.demo import DEMO_PATIENT
from neckline.workflows.models_import import import_model

LEVELS, GLANDS, CADS = "hnlnl", "totalseg-glands", "cads-head-neck"


class Known(Segmenter):
    def __init__(self):
        self.scan, bundle = read_ct(DEMO_PATIENT).scan, read_bundle()
        super().__init__(self.scan)
        self.found = super().organs([bundle], bundle.names, {}, silent)
        self.structures = {name: organ.structure for name, organ in self.found.items()}

    def organs(self, bundles, names, given, progress):
        return {
            name: self.found[name] for name in [*names, *bundles[0].description.names] if name in self.found
        } | given


@pytest.fixture(scope="module")
def known():
    return Known()


@pytest.fixture
def clinic(known, tmp_path, monkeypatch):
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr(combining, "Segmenter", lambda scan: known)
    clinic = Clinic(known, tmp_path)
    monkeypatch.setattr(listed, "label_map", clinic.label_map)
    return clinic


class Clinic:
    def __init__(self, known, folder):
        self.known, self.grid, self.folder, self.labels, self.runs = known, known.scan.grid, folder, {}, []

    def install(self, listing, change=dict, disturb=np.asarray, by_mm=3):
        """`change` takes and gives its structures, and `disturb` its labels in the region."""
        listing = hollow_model(self.folder / "models", listing).listing
        own = {name: each for name, each in self.known.structures.items() if name in listing.structures}
        own = change(by_another_hand(own, 0, by_mm) if by_mm else own)
        self.labels[listing.name] = painted(listing, own, self.grid), disturb

    def install_own(self, structures, settings="", **options):
        """A model that shares no name with the built-in one. Each is painted as one of its structures."""
        labels = "\n".join(f'{id} = "{name}"' for id, name in enumerate(structures, 1))
        parts = "\n".join(f'{name} = {{ labels = ["{name}"] }}' for name in structures)
        text = f'format = 1\nname = "own"\n{settings}\n[labels]\n{labels}\n[structures]\n{parts}'
        (self.folder / "own.toml").write_text(text)
        drawn = {name: self.known.structures[like] for name, like in structures.items()}
        self.install(self.folder / "own.toml", lambda _: drawn, **options)

    def label_map(self, scan, model, box, progress):
        labels, disturb = self.labels[model.description.name]
        self.runs.append((model.description.name, box))
        return disturb(labels[box])

    def run(self, *names, supplied=None):
        anatomy, attempts = combining.combine(self.known.scan, choose(()), names, supplied=supplied)
        self.organs, self.findings = anatomy.organs, {(f.code, f.structure): f.message for f in anatomy.findings}
        self.faults = "; ".join(fault for attempt in attempts for fault in attempt.verdict.faults)
        return [anatomy.organs[name].source for name in names]


def test_each_structure_has_its_best_source_and_no_needless_network_runs(clinic):
    for name in (LEVELS, GLANDS, CADS):
        clinic.install(name)
    assert clinic.run("Parotid_L", "Larynx") == [GLANDS, "built-in"]
    assert clinic.run("Cochlea_L", "Parotid_L", "Brain") == [CADS, GLANDS, "built-in"]
    assert [name for name, _ in clinic.runs] == [GLANDS, CADS, GLANDS]
    assert all(clinic.labels[name][0][box].size < clinic.known.scan.hu.size / 2 for name, box in clinic.runs)
    assert clinic.organs["Cochlea_L"].structure.origin is Origin.PREDICTED
    assert clinic.run("Parotid_L", supplied={"Parotid_L": clinic.known.structures["Parotid_L"]}) == [None]
    assert len(clinic.runs) == 3


@pytest.mark.parametrize("name", [LEVELS, GLANDS, CADS, "totalseg-face"])
def test_a_sound_model_passes_though_it_draws_otherwise(clinic, name):
    clinic.install(name, by_mm=4)
    shared = [each for each in choose(()).listed_names() if each in clinic.known.found]
    assert set(clinic.run(*shared)) == {name}
    assert not {code for code, _ in clinic.findings} & {"model-withheld", "model-region", "model-unchecked"}


def scrambled(labels):
    return np.r_[0, np.random.default_rng(0).permutation(19) + 1].astype(np.uint8)[labels]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *((LEVELS, fault) for fault in ("sides", "back to front", "upside down", "up")),
        *((GLANDS, fault) for fault in ("back to front", "up", "back", "left", "scrambled", "empty")),
    ],
)
def test_a_faulty_model_is_withheld_whole(clinic, name, fault):
    shifts_mm = dict(zip(["up", "back", "left"], 10 * np.eye(3), strict=True))
    disturb = {
        "sides": np.asarray,
        "back to front": lambda labels: labels[:, ::-1],
        "upside down": lambda labels: labels[::-1],
        "scrambled": scrambled,
        "empty": np.zeros_like,
    }.get(fault, lambda labels: moved(labels, shifts_mm[fault], clinic.grid))
    clinic.install(name, with_wrong_sides if fault == "sides" else dict, disturb, by_mm=0)
    assert set(clinic.run("LN_Neck_II_L", "LN_Neck_IA", "Parotid_L", "Lens_R")) == {"built-in"}
    assert f"All contours of the model '{name}' are withheld" in clinic.findings["model-withheld", None]


@pytest.mark.parametrize(
    ("name", "pair", "fault"),
    [
        (GLANDS, ("Glnd_Submand_L", "Glnd_Submand_R"), "Glnd_Submand_L lies on the patient's right"),
        (LEVELS, ("LN_Neck_II_L", "LN_Neck_III_L"), "LN_Neck_III_L lies above LN_Neck_II_L"),
        (CADS, ("Cavity_Oral", "Bone_Mandible"), "have changed places"),
        (CADS, ("Cochlea_L", "OpticNrv_L"), "mm from the built-in one"),
    ],
)
def test_two_exchanged_labels_are_enough(clinic, name, pair, fault):
    clinic.install(name, lambda own: exchanged(own, pair), by_mm=0)
    assert set(clinic.run(*pair)) == {"built-in"}
    assert fault in clinic.faults


def test_the_next_source_stands_in_for_a_withheld_one(clinic):
    clinic.install(GLANDS, with_wrong_sides)
    clinic.install(CADS)
    assert clinic.run("Parotid_L", "Lens_L", "Hardpalate") == [CADS, "built-in", None]
    assert clinic.organs["Hardpalate"].status is Status.WITHHELD
    assert f"Those of '{CADS}', 'built-in' are used" in clinic.findings["model-withheld", None]


def test_one_organ_that_is_missing_or_differs_is_told_and_does_not_withhold(clinic):
    def operated(own):
        gland = own["Parotid_R"]
        top, _ = divided_at(gland, ["top", "rest"], [gland.bounds_mm()[1, 2] - 22], gland.origin)
        aside = Structure.from_mask("", gland.grid, moved(top.mask_in(gland.grid.whole), (5, 0, 5), gland.grid))
        del own["Glnd_Submand_L"]
        return own | {"Parotid_R": aside, "Air_Oropharynx": clinic.known.structures["Air_Pharynx"]}

    clinic.install(GLANDS, operated, by_mm=0)
    assert clinic.run("Parotid_R", "Glnd_Submand_L") == [GLANDS, "built-in"]
    assert {("model-differs", "Parotid_R"), ("model-missed", "Glnd_Submand_L")} <= clinic.findings.keys()


UNSHARED = {
    "Tongue": "Cavity_Oral",
    "Pituitary": "OpticChiasm",
    "Air_Oropharynx": "Air_Pharynx",
    "flap_left": "Parotid_L",
}


def test_a_model_that_shares_no_structure_is_checked_by_place_side_and_tissue(clinic):
    clinic.install_own(UNSHARED)
    assert set(clinic.run(*UNSHARED)) == {"own"}
    assert "of these by: flap_left, from" in clinic.findings["model-unchecked", None]
    for disturb in (*(partial(np.flip, axis=axis) for axis in range(3)), np.uint8([0, 2, 3, 1, 4]).take):
        clinic.labels["own"] = clinic.labels["own"][0], disturb
        assert set(clinic.run(*UNSHARED)) == {None}


def test_a_contour_that_its_region_cuts_says_so(clinic):
    clinic.install_own({"flap": "Brain"}, '[crop]\naround = ["Brainstem"]\nmargin_mm = [99, 120, 5]')
    clinic.run("flap")
    assert "cut off by the upper edge of the region" in clinic.findings["model-region", "flap"]


def test_levels_are_divided_as_the_target_rules_need(clinic):
    clinic.install(LEVELS)
    names = ["LN_Neck_III_L", "LN_Neck_VA_L", "LN_Neck_VB_L", "LN_Neck_VIIA_L", "LN_Neck_VIIA_R"]
    clinic.run(*names)
    third, upper, lower, left, right = (clinic.organs[name].structure for name in names)
    assert floor_mm(upper) == floor_mm(third) > lower.bounds_mm()[1, 2]
    assert np.array_equal(
        Structure.union("", [upper, lower]).mask_in(clinic.grid.whole), clinic.labels[LEVELS][0] == 12
    )
    assert left.centre_mm[0] > clinic.known.structures["SpinalCord"].centre_mm[0] > right.centre_mm[0]
    assert {each.origin for each in (upper, lower, left, right)} == {Origin.PREDICTED}


def test_a_scan_stored_the_other_way_round_is_cleaned_and_divided_alike(clinic):
    clinic.install(LEVELS)
    scan, (model,) = clinic.known.scan, choose(()).listed
    usual = listed.draw(scan, model, Reference(clinic.known.found, clinic.known.body), {}, silent).structures
    turn = np.diag([-1.0, 1, -1, 1])
    turn[[0, 2], 3] = np.array(scan.grid.shape)[[0, 2]] - 1
    grid = Grid.from_affine(scan.grid.affine @ turn, scan.grid.shape)
    turned = partial(np.flip, axis=(0, 2))
    names = [*listed.landmarks(model.listing), "Brainstem"]
    organs = {
        name: replace(clinic.known.found[name], structure=regrid.moved(clinic.known.structures[name], grid))
        for name in names
    }
    clinic.labels[LEVELS] = turned(clinic.labels[LEVELS][0]), np.asarray
    reference = Reference(organs, regrid.moved(clinic.known.body, grid))
    found = listed.draw(Scan(turned(scan.hu), grid), model, reference, {}, silent).structures
    assert {name: each.mask.sum() for name, each in found.items()} == {
        name: each.mask.sum() for name, each in usual.items()
    }


def test_a_division_that_rests_on_an_estimate_is_one(clinic):
    clinic.install(LEVELS, lambda own: {name: each for name, each in own.items() if name != "LN_Neck_III_L"})
    assert clinic.run("LN_Neck_VA_L", "LN_Neck_VA_R") == [LEVELS] * 2
    assert [clinic.organs[f"LN_Neck_VA_{end}"].structure.origin for end in "LR"] == ["estimated", "predicted"]
    assert "where the estimated LN_Neck_III_L ends" in clinic.findings["model-divided", "LN_Neck_VA_L"]


def test_the_cord_reaches_an_imported_brainstem_that_ends_higher(clinic):
    def shortened(own):
        stem = own["Brainstem"]
        return own | {"Brainstem": divided_at(stem, ["", ""], [floor_mm(stem) + 9], stem.origin)[0]}

    clinic.install(CADS, shortened, by_mm=0)
    assert clinic.run("Brainstem", "SpinalCord") == [CADS, "built-in"]
    stem, cord = (clinic.organs[name].structure for name in ("Brainstem", "SpinalCord"))
    assert cord.box[0].stop == stem.box[0].start


def test_a_brain_that_holds_the_brainstem_loses_it(clinic):
    stem, canal = (clinic.known.structures[name] for name in ("Brainstem", "SpinalCanal"))
    clinic.install(
        "totalseg-brain", lambda own: {"Brain": Structure.union("", [own["Brain"], stem]), "ThecalSac": canal}, by_mm=0
    )
    assert clinic.run("Brain") == ["totalseg-brain"]
    assert not (clinic.organs["Brain"].structure.mask_in(stem.box) & stem.mask).any()


def test_a_real_network_is_used_for_what_it_can_draw_and_withheld_for_what_it_cannot(tmp_path, monkeypatch):
    """It learned bone and 'glands' from a phantom."""
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "models"))
    head = '[crop]\naround = ["VB_C2"]\nmargin_mm = [8, 8, 8]\n'
    head += '[labels]\n1 = "gland_left"\n2 = "gland_right"\n3 = "bone"\n4 = "airway"'
    for name, parts in (("good", 'Spine = { labels = ["bone"] }'), ("bad", 'Parotid_L = { labels = ["bone"] }')):
        (tmp_path / "own.toml").write_text(f'format = 1\nname = "{name}"\n{head}\n[structures]\n{parts}')
        import_model(folders("old"), listing=tmp_path / "own.toml")
    (tmp_path / "clinic.toml").write_text('structures = [{structure = "Spine"}, {structure = "Parotid_L"}]')
    result = contour(DEMO_PATIENT, tmp_path / "out", Settings(template=tmp_path / "clinic.toml"))
    spine, record = result.structures["Spine"], json.loads((tmp_path / "out" / "run.json").read_text())
    assert np.median(read_ct(DEMO_PATIENT).scan.hu[spine.box][spine.mask]) > 200
    assert [(row["source"], row["origin"]) for row in record["structures"]] == [
        ("good", "predicted"),
        ("built-in", "predicted"),
    ]
    assert {m["name"]: (m["drew"], bool(m.get("withheld_for"))) for m in record["models"]} == {
        "built-in": (["Parotid_L"], False),
        "good": (["Spine"], False),
        "bad": ([], True),
    }
    assert "by good" in (tmp_path / "out" / "report.html").read_text("utf-8")
