import os
import shutil
import zipfile

import numpy as np
import openpyxl
import pydicom
import pytest
from study_phantoms import (
    GRID,
    POINTS,
    SOURCES,
    alarms,
    dicom_ct,
    drawn,
    edit_names,
    mask_study,
    one,
    organ,
    scan,
    table,
    write_masks,
    write_rtstruct,
)
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.geometry import Structure
from neckline.io.ct import write_scan
from neckline.io.volumes import write_volume
from neckline.outcome.errors import RefusedError
from neckline.study.contours import contour_sha256
from neckline.study.inventory import State, read_inventory
from neckline.workflows.ratings_import import import_ratings
from neckline.workflows.study import study


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(folder, out):
    return lambda **settings: study(folder, out, **{"reference": "expert", "overwrite": True, **settings})


quick = pytest.mark.usefixtures("without_report")


def dice(out):
    return {(row["patient"], row["source"], row["structure"]): row["dice"] for row in table(out, "metrics")}


def passed_around(out):
    files = [path for path in out.rglob("*") if path.is_file() and "private" not in path.parts]
    with zipfile.ZipFile(out / "study.xlsx") as book:
        texts = [book.read(name) for name in book.namelist()]
    plain = (path.read_bytes() for path in files if path.suffix in (".csv", ".json", ".dcm"))
    # Pictures are base64, in which any short word may occur.
    page = [part for part in (out / "report.html").read_bytes().split(b'"') if not part.startswith(b"data:")]
    return b" ".join([*texts, *plain, *page, *(str(path.relative_to(out)).encode() for path in files)]).lower()


def test_the_command_writes_every_file_and_goes_on_past_a_bad_patient(folder, out):
    mask_study(folder, 4)
    (folder / "Doe2" / "acme" / "Doe Brainstem.nii.gz").write_bytes(b"cut short")
    result = CliRunner().invoke(app, ["study", str(folder), "--reference", "EXPERT", "-o", str(out)])
    assert result.exit_code == 1
    assert "\nP002    acme:" in result.output
    assert alarms(out) == {("patient-failed", "P002", "", "")}
    assert len(table(out, "metrics")) == 3 * 2 * 3
    assert {row["verdict"] for row in table(out, "tests")} == {"cannot tell"}
    sheet = list(openpyxl.load_workbook(out / "study.xlsx")["metrics"].values)
    assert [row[sheet[0].index("dice")] for row in sheet[1:]] == list(map(float, dice(out).values()))
    assert b"doe" not in passed_around(out).replace(b"does", b"") + result.output.lower().encode()
    assert os.name == "nt" or (out / "private").stat().st_mode & 0o077 == 0


@quick
def test_a_rerun_computes_only_what_changed(folder, out, run):
    mask_study(folder, 2)
    assert run().pairs_measured == 12
    before = (out / "metrics.csv").read_bytes()
    with pytest.raises(RefusedError, match="--overwrite"):
        run(overwrite=False, tolerance_mm=5)
    assert (run().patients_read, (out / "metrics.csv").read_bytes()) == (0, before)
    write_masks(folder / "Doe2" / "acme", {"Brainstem": organ("", (0, 9, 0), 1)})
    again = run()
    assert (again.patients_read, again.pairs_measured) == (1, 1)
    assert len(list((out / "private" / "measured").glob("*.npz"))) == 2
    study(folder, out.with_name("fresh"), reference="expert")
    assert table(out, "metrics") == table(out.with_name("fresh"), "metrics")
    assert run(tolerance_mm=5).pairs_measured == 12


@quick
def test_pseudonyms_stay_when_patients_come_and_go(folder, out, run):
    mask_study(folder, 3)
    run()
    (folder / "Doe1").rename(folder / "Abel")
    run()
    assert {each.name: each.pseudonym for each in read_inventory(out).patients} == {
        "Doe2": "P002",
        "Doe3": "P003",
        "Abel": "P004",
    }


def test_ratings_reach_the_report_and_lapse_with_their_contour(folder, out, run):
    mask_study(folder, 2)
    run()
    sheet = out.with_name("scores.csv")
    sheet.write_text("patient,source,structure,rater,score\nP001,acme,Brainstem,Ann,3\nP002,acme,Brainstem,Ann,2\n")
    import_ratings(out, sheet, 3)
    write_masks(folder / "Doe2" / "acme", {"Brainstem": organ("", (0, 9, 0), 1)})
    run()
    assert [(row["patient"], row["score"]) for row in table(out, "ratings")] == [("P001", "3")]
    assert "Scores on the 3-point scale" in (out / "report.html").read_text(encoding="utf-8")
    assert "rating_scores" in openpyxl.load_workbook(out / "study.xlsx").sheetnames


@quick
def test_edited_names_are_used_and_kept(folder, out, run):
    mask_study(folder, 2)
    for patient in folder.iterdir():
        (patient / "acme" / "Brainstem.nii.gz").rename(patient / "acme" / "=TC.nii.gz")
    run()
    assert alarms(out) == {("not-drawn", "", "acme", "Brainstem")}
    edit_names(out, "acme", "'=TC", structure="brainstem")
    assert run().pairs_measured == 2
    assert (run().patients_read, alarms(out)) == (0, set())
    assert one(table(out, "names"), name="'=TC")["structure"] == "brainstem"


@quick
def test_two_names_for_one_organ_wait_for_a_person(folder, out, run):
    mask_study(folder, 1)
    write_masks(folder / "Doe1" / "acme", {"Lt Parotid": organ("", (26, 0, 0), 1)})
    run()
    assert alarms(out) == {("ambiguous-name", "P001", "acme", "Parotid_L")}
    assert dice(out)["P001", "acme", "Parotid_L"] == ""
    edit_names(out, "acme", "Lt Parotid", structure="")
    run()
    assert alarms(out) == set()


@quick
def test_unions_are_scored_beside_their_parts(folder, out, run):
    mask_study(folder, 1)
    upper, lower = organ("", (20, 0, 6), 1, 0.7), organ("", (20, 0, -6), 2, 0.7)
    merged = Structure.from_mask("", GRID, upper.mask_in(GRID.whole) | lower.mask_in(GRID.whole))
    write_masks(folder / "Doe1" / "expert", {"Level 2 left": upper, "Level 3 left": lower})
    write_masks(folder / "Doe1" / "acme", {"Neck": merged})
    write_masks(folder / "Doe1" / "zenith", {"LN_Neck_II_L": organ("", (20, 0, 6), 3, 0.7)})
    (folder / "study.toml").write_text('[unions]\nNeck = ["LN_Neck_*"]\n')
    run()
    assert dice(out)["P001", "acme", "Neck"] == "1"
    assert float(dice(out)["P001", "zenith", "LN_Neck_II_L"]) > 0.6
    assert ("union-differs", "P001", "zenith", "Neck") in alarms(out)


@quick
def test_no_output_is_a_failure_unless_the_source_is_partial(folder, out, run):
    mask_study(folder, 3)
    shutil.rmtree(folder / "Doe3" / "acme")
    run()
    assert dice(out)["P003", "acme", "Brainstem"] == "0"
    (folder / "study.toml").write_text("[sources.acme]\npartial = true\n")
    run()
    assert (
        one(table(out, "metrics"), patient="P003", source="acme", structure="Brainstem")["status"],
        alarms(out),
    ) == ("not drawn", set())


@quick
def test_the_reference_can_be_at_fault(folder, out, run):
    mask_study(folder, 2)
    own = drawn(1, "expert")
    swapped = {"Parotid_L": own["Parotid_R"], "Parotid_R": own["Parotid_L"]}
    write_masks(folder / "Doe1" / "expert", {**swapped, "Brainstem": Structure.empty("", GRID)})
    run()
    assert alarms(out) == {
        ("swapped-side", "P001", "expert", "Parotid_L"),
        ("swapped-side", "P001", "expert", "Parotid_R"),
        ("reference-empty", "P001", "expert", "Brainstem"),
    }


def test_verdicts_against_the_limits_of_a_toml_file(folder, out):
    mask_study(folder, 5)
    (folder / "Doe1" / "zenith" / "Parotid_R.nii.gz").unlink()
    plan = folder.with_name("plan.toml")
    plan.write_text(
        'title = "<b>2027</b>"\nreference = "expert"\nfolder = "study"\nrequired_share = 0.5\n'
        "[limits.Parotid]\ndice = 0.6\n[limits.default]\nhd95_mm = 0.1\n[limits.Gizzard]\ndice = 0.9\n"
    )
    study(plan, out)
    verdicts = {(row["structure"], row["source"]): row["verdict"] for row in table(out, "verdicts")}
    assert [verdicts[name, "zenith"] for name in ("Parotid_L", "Parotid_R", "Brainstem")] == [
        "use",
        "cannot tell",
        "do not use",
    ]
    assert ("limits-unused", "", "", "") in alarms(out)
    assert "&lt;b&gt;2027" in (out / "report.html").read_text(encoding="utf-8")


@quick
def test_ct_and_dose_are_not_sources(folder, out, run):
    mask_study(folder, 1)
    write_scan(scan(), folder / "Doe1" / "ct.nii.gz")
    write_volume((50 + POINTS[..., 0]).astype(np.float32), GRID, folder / "Doe1" / "dose.nii.gz")
    (folder / "Doe1" / "notes.txt").write_text("seen")
    assert run().results.cohort.sources == SOURCES
    row = one(table(out, "metrics"), source="acme", structure="Parotid_L")
    assert float(row["dose_mean_test_gy"]) == pytest.approx(50 + drawn(1, "acme")["Parotid_L"].centre_mm[0], abs=0.01)
    inventory = read_inventory(out)
    assert np.array_equal(inventory.scan("P001").hu, scan().hu)
    assert all(contour_sha256(inventory.structure(each)) == each.sha256 for each in inventory.contours)


def dicom_study(folder, spelling=None):
    """With a spelling, as combined structure sets."""
    for number in (1, 2):
        ct = dicom_ct(folder / f"Doe{number}" / "Planning scan")
        sets = {source: drawn(number, source) | {"Doe boost": organ("", (0, 0, 0), 1)} for source in SOURCES}
        if spelling:
            names = {spelling(source, name): each for source, own in sets.items() for name, each in own.items()}
            write_rtstruct(folder / f"Doe{number}" / f"RS.Doe.{number}.dcm", ct, names)
        else:
            for source, structures in sets.items():
                write_rtstruct(folder / f"Doe{number}" / f"Doe{number}_{source}.dcm", ct, structures)
    return folder


@quick
@pytest.mark.parametrize(
    ("spelling", "plan"),
    [
        (lambda source, name: f"{source}_{name}", ""),
        (lambda source, name: name if source == "expert" else f"{name} {source}", ""),
        (
            lambda source, name: {"expert": "", "acme": "L_", "zenith": "MV-"}[source] + name,
            '[sources.acme]\nprefix = "L_"\n[sources.zenith]\nprefix = "MV-"\n',
        ),
    ],
)
def test_a_combined_set_gives_what_separate_files_give(folder, out, run, spelling, plan):
    dicom_study(folder, spelling)
    (folder / "study.toml").write_text(plan)
    run()
    study(dicom_study(folder.with_name("apart")), out.with_name("expected"), reference="expert")
    assert table(out, "metrics") == table(out.with_name("expected"), "metrics")
    assert run().patients_read == 0


def test_the_export_has_no_identifiers_and_gives_the_same_study(folder, out, run):
    dicom_study(folder)
    run(export=True)
    original = pydicom.dcmread(folder / "Doe1" / "Doe1_acme.dcm")
    uids = {str(each.value) for each in original.iterall() if each.VR == "UI" and each.value.startswith("2.25")}
    shared = passed_around(out).replace(b"does", b"")
    assert uids
    assert not [word for word in ("doe", "jane", "mrn4711", *uids) if word.encode() in shared]
    study(out / "export", out.with_name("again"), reference="expert")
    assert dice(out.with_name("again")) == dice(out)
    assert all(each.state is State.DRAWN for each in read_inventory(out).contours)


@pytest.mark.parametrize(
    ("reference", "plan", "message"),
    [
        ("exprt", "", "sources seem to be: acme, expert, zenith"),
        ("", "", "--reference"),
        ("expert", "refrence = 1", "unknown setting"),
        ("expert", "[limits.default]\ndice = 80", "0 to 1"),
        ("expert", "[sources.acne]", "No patient has the source acne"),
    ],
)
def test_a_refused_study_leaves_nothing(folder, out, run, reference, plan, message):
    mask_study(folder, 2)
    (folder / "study.toml").write_text(plan)
    with pytest.raises(RefusedError, match=message):
        run(reference=reference)
    assert not out.exists()


def with_local_name(folder, name, patients, acme="acme"):
    """In folders that do not tell that the patient is Jane Doe, MRN4711."""
    for number in (1, 2):
        ct = dicom_ct(folder.with_name(f"ct{number}"))
        (folder / f"case{number}").mkdir(parents=True)
        for source in ("expert", acme if number == 1 else "acme"):
            local = {name: organ("", (0, 0, 0), len(source))} if number in patients else {}
            write_rtstruct(folder / f"case{number}" / f"{source}.dcm", ct, drawn(number, source) | local)


@pytest.mark.parametrize("patients", [(1,), (1, 2)])
def test_the_dicom_name_and_id_reach_no_output(folder, out, run, patients):
    with_local_name(folder, "Jane MRN4711 boost", patients)
    run(export=True)
    assert not [word for word in (b"jane", b"mrn4711") if word in passed_around(out)]


@quick
def test_a_source_named_after_its_patient_is_refused(folder, run):
    with_local_name(folder, "", (), acme="Jane_acme")
    with pytest.raises(RefusedError, match="named after its patient"):
        run()


@quick
def test_a_local_name_of_one_patient_is_withheld_until_it_is_chosen(folder, out, run):
    with_local_name(folder, "Nickname", (1,))
    assert "Nickname" not in run().results.cohort.structures
    assert {row["code"] for row in table(out, "findings")} & {"names-withheld", "names-unmatched"} == {"names-withheld"}
    assert run(structures=("Nickname",)).results.cohort.structures == ("Nickname",)


@quick
def test_one_vendors_swap_does_not_hide_anothers_error(folder, out, run):
    mask_study(folder, 1)
    own = drawn(1, "acme")
    write_masks(folder / "Doe1" / "acme", {"Parotid_L": own["Parotid_R"], "Parotid_R": own["Parotid_L"]})
    write_masks(folder / "Doe1" / "zenith", {"Parotid_L": organ("", (26, 15, 0), 1)})
    run()
    assert alarms(out) == {
        ("swapped-side", "P001", "acme", "Parotid_L"),
        ("swapped-side", "P001", "acme", "Parotid_R"),
        ("poor-overlap", "P001", "zenith", "Parotid_L"),
    }


@quick
def test_an_export_is_kept_up_to_date_until_it_is_deleted(folder, out, run):
    mask_study(folder, 1)
    run(export=True)
    mask_study(folder, 2)
    assert run().exported
    assert sorted(path.name for path in (out / "export").iterdir()) == ["P001", "P002"]
    shutil.rmtree(out / "export")
    assert not run().exported


@quick
def test_the_plan_may_use_any_name_that_matches(folder, out, run):
    mask_study(folder, 1)
    limits = {"parotid gland": {"dice": 0.6}, "Brain stem": {"dice": 0.7}}
    run(structures=("Lt Parotid", "Brainstm", "Gizzard"), limits=limits)
    found = {row["structure"]: row["limits"] for row in table(out, "verdicts")}
    assert found == {"Parotid_L": "Dice ≥ 0.6", "Brainstem": "Dice ≥ 0.7"}
    assert "Gizzard" in one(table(out, "findings"), code="structure-unknown")["message"]
    with pytest.raises(RefusedError, match="lists Gizzard"):
        run(structures=("Gizzard",))
    with pytest.raises(RefusedError, match="about one structure"):
        run(limits=limits | {"Brainstem": {"dice": 0.8}})


@quick
@pytest.mark.parametrize(
    ("minutes", "assisted"),
    [
        ({"Parotid_L": 1, "Parotid_R": 2, "Brainstem": 4}, "7"),
        ({"Parotid_L": 1, "Parotid_R": 2, "Parotids": 8, "Brainstem": 4}, "7"),
        ({"Parotids": 8, "Brainstem": 4}, "12"),
    ],
)
def test_a_union_and_its_parts_count_once(folder, out, run, minutes, assisted):
    mask_study(folder, 1)
    unions = {"Parotids": ("Lt Parotid", "Parotid_R")}
    run(unions=unions)
    scores = {"Parotid_L": 3, "Parotid_R": 3, "Brainstem": 3, "Parotids": 1}
    lines = [f"P001,acme,{name},Ann,{scores[name]},{spent}" for name, spent in minutes.items()]
    sheet = out.with_name("scores.csv")
    sheet.write_text("\n".join(["patient,source,structure,rater,score,minutes", "P001,expert,,,,30", *lines]))
    import_ratings(out, sheet, 3)
    run(unions=unions)
    saved = one(table(out, "time_saved"), source="acme")
    assert (saved["manual_minutes"], saved["assisted_minutes"]) == ("30", assisted)
    pooled = one(table(out, "rating_scores"), source="acme", structure="(all)", rater="(all)")
    assert pooled["mean_score"] == ("3" if "Parotid_L" in minutes else "2")
    run()
    assert one(table(out, "contouring_times"), source="expert")["minutes"] == "30"


def test_the_report_words_small_numbers_rightly(folder, out, run):
    mask_study(folder, 1)
    write_masks(folder / "Doe1" / "acme", {"Brainstem": drawn(1, "expert")["Brainstem"]})
    for required, is_out_of_reach in ((0.01, False), (0.8, True)):
        run(limits={"default": {"dice": 0.5}}, required_share=required)
        page = (out / "report.html").read_text(encoding="utf-8")
        assert ("flawless" in page) == is_out_of_reach
    assert "the one reference that seems" in page
    assert "± \N{EN DASH}" not in page
    assert "at least 6 patients" in page
