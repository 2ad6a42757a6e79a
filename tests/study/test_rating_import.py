import pytest
from openpyxl import Workbook, load_workbook
from rating_studies import HEADER, dicom_study, imported, section, study_folder
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.io import spreadsheet
from neckline.outcome.errors import RefusedError
from neckline.study.inventory import State
from neckline.study.rating_store import RatingStore
from neckline.workflows.ratings_import import import_ratings
from neckline.workflows.study import study

GOOD = "P001,Acme,Brainstem,Ann,3"
BOTH = "patient,source,structure,rater,score,minutes"


@pytest.fixture
def out(tmp_path):
    return study_folder(tmp_path / "out", changes={("P002", "Zenith", "Brainstem"): State.EMPTY})


def stored(out):
    store = RatingStore(out)
    ratings = [(*each.contour.place, each.rater, each.score) for each in store.ratings()]
    return ratings, [(*each.contour.place, each.minutes) for each in store.times()]


@pytest.mark.parametrize(
    "text",
    [
        f"{BOTH}\nP001,Acme,Parotid_L,Ann,2,1.5\n",
        "\ufeffMay, 1\r\n\r\nPatient;Model;Organ;Observer;Rating;Time (min)\r\n;;\r\np001;ACME;Lt Parotid;Ann;b;1,5",
        "score\tnote\tminutes\trater\tstructure\tsource\tpatient\n2.0\tx\t1.5 min\t Ann \tparotid l\tAcme\tDoe 1\n",
        f'{BOTH}\nP001, Acme, Parotid_L, Ann, Minor, "1,50"\n{BOTH}\nP002,Acme,Parotid_L,Ann,,\n',
    ],
)
def test_a_sheet_as_people_save_it_gives_the_same_entries(out, text):
    imported(out, text)
    assert stored(out) == ([("P001", "Acme", "Parotid_L", "Ann", 2)], [("P001", "Acme", "Parotid_L", 1.5)])


def test_every_sheet_of_a_workbook_that_has_the_columns_is_read(tmp_path):
    out = study_folder(tmp_path / "out", names=["007", "012"])
    book = Workbook()
    book.active.append(["Notes"])
    for rows in (
        [["Scores"], [], HEADER.split(","), [7, "Acme", "Brainstem", "Ann", 4]],
        [["Case", "Min"], [12, 44.5]],
    ):
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    result = CliRunner().invoke(app, ["review", str(out), "--import", str(tmp_path / "book.xlsx"), "--scale", "5"])
    assert "4 of 5, Style edits only: 1" in result.output
    assert stored(out) == ([("P001", "Acme", "Brainstem", "Ann", 4)], [("P002", "Expert", "", 44.5)])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Roe Richard,Acme,Brainstem,Ann,3", "patient is not in the study"),
        ("P002,Roe Richard,Brainstem,Ann,3", "source is none of Expert, Acme, Zenith"),
        ("P002,,Brainstem,Ann,,3", "source is none of"),
        ("P002,Acme,Parotid_R,Ann,3", "structure is none of"),
        ("P002,Acme,,Ann,3", "structure is none of"),
        ("P002,Zenith,Brainstem,Ann,2", "is empty in the study"),
        ("P002,Acme,Brainstem,,3", "rater's name"),
        ("P002,Acme,Brainstem,Ann,4", "from 1 to 3"),
        ("P002,Acme,Brainstem,Ann,2.5", "whole number"),
        ("P002,Acme,Brainstem,Ann,,2:30", "Write 2.5"),
        ("P002,Acme,Brainstem,Ann,,nan", "minutes are not a number"),
        ("P002,Acme,Brainstem,Ann,,-1", "minutes are not a number"),
        ("P002,Acme,Brainstem,Ann,3,1,5", "more cells than the header"),
        ("P001,acme,brain stem,ANN,3", "Row 2 already has"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_imported(out, line, cause):
    with pytest.raises(RefusedError, match=f"Row 3.*{cause}") as refusal:
        imported(out, BOTH, GOOD, line)
    assert "Roe" not in str(refusal.value)
    assert stored(out) == ([], [])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["patient,Acme,Zenith", "P001,3,2"], "no header row"),
        ([HEADER], "no score and no time"),
        ([f"{HEADER},rating", f"{GOOD},2"], "Two columns"),
        ([f"{HEADER},scale", f"{GOOD},5"], "one scale"),
    ],
)
def test_a_table_of_another_kind_is_refused(out, lines, cause):
    with pytest.raises(RefusedError, match=cause):
        imported(out, *lines)


@pytest.mark.parametrize("content", [b"PK\x03\x04\xff", f"{HEADER}\nP001,Acme,Brainstem,Zoë,3".encode("cp1252"), None])
def test_an_unreadable_file_is_refused_with_the_remedy(out, content):
    if content:
        (out / "sheet.csv").write_bytes(content)
    with pytest.raises(RefusedError, match="xlsx or as CSV UTF-8"):
        import_ratings(out, out / "sheet.csv", 3)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_a_sheet_past_a_limit_is_refused(out, monkeypatch, limit):
    monkeypatch.setattr(spreadsheet, limit, 1)
    with pytest.raises(RefusedError, match="over"):
        imported(out, HEADER, GOOD)


def test_a_fault_of_many_rows_is_told_once(out):
    with pytest.raises(RefusedError, match="and 2 more") as refusal:
        imported(out, HEADER, GOOD, GOOD, GOOD, scale=None)
    assert str(refusal.value).count("--scale") == 1


def test_the_scale_is_never_guessed(out):
    with pytest.raises(RefusedError, match="--scale"):
        imported(out, HEADER, GOOD, scale=None)


def test_an_import_repeats_freely_but_replaces_only_when_told(out):
    for _ in range(2):
        imported(out, HEADER, GOOD)
    with pytest.raises(RefusedError, match="already gave 3"):
        imported(out, HEADER, "P001,Acme,Brainstem,ann,1")
    imported(out, HEADER, "P001,Acme,Brainstem,ann,1", overwrite=True)
    assert stored(out) == ([("P001", "Acme", "Brainstem", "Ann", 1)], [])


def test_an_old_sheet_does_not_pass_for_a_changed_contour(out):
    imported(out, HEADER, GOOD)
    study_folder(out, changes={("P001", "Acme", "Brainstem"): 14})
    with pytest.raises(RefusedError, match="has changed"):
        imported(out, HEADER, GOOD)


def test_a_folder_named_like_another_patients_pseudonym_is_not_guessed(tmp_path):
    out = study_folder(tmp_path / "out", names=["P002", "P005"])
    with pytest.raises(RefusedError, match="different people"):
        imported(out, "patient,minutes", "P002,30")
    imported(out, "folder,minutes", "P002,30")
    imported(out, "patient,minutes", "P002,30", "P005,40")
    assert sorted(stored(out)[1]) == [("P001", "Expert", "", 30), ("P002", "Expert", "", 40)]


def test_entries_outlast_reruns_until_their_contour_changes(tmp_path):
    cases, out = dicom_study(tmp_path / "cases"), tmp_path / "rerun"
    study(cases, out, reference="Expert")
    imported(out, BOTH, f"{GOOD},2", "P001,Zenith,Brainstem,Ann,1,", "P001,Expert,,,,44")
    before = stored(out)
    study(cases, out, reference="Expert", overwrite=True)
    assert load_workbook(out / "study.xlsx")["ratings"].max_row == 3
    for name in ("ratings.csv", "contouring_times.csv"):
        assert any(import_ratings(out, out / name)), "the study's own tables import again"
    assert sorted(stored(out)[0]) == before[0]

    study(dicom_study(cases, widths=(8, 12, 10)), out, reference="Expert", overwrite=True)
    assert [row["source"] for row in section(out).tables["ratings"]] == ["Zenith"]
    assert "left the study: 2." in (out / "report.html").read_text(encoding="utf-8")
