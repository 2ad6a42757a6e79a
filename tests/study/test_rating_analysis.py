from itertools import product

import numpy as np
import pytest
from rating_studies import HEADER, STRUCTURES, imported, scores_row, section, study_folder
from statsmodels.stats.inter_rater import cohens_kappa

from neckline.report.page import write_page
from neckline.study.inventory import State
from neckline.study.rating_agreement import weighted_kappa
from neckline.workflows.review import Review

# Table 3 of "Clinical evaluation of three deep learning contouring models for head and neck organs at risk and lymph
# node levels": major, minor and acceptable by the dosimetrist and then the oncologist, for models D, L and C.
PUBLISHED = {
    "Brainstem": [(1, 17, 2, 0, 7, 13), (8, 12, 0, 0, 9, 11), (1, 18, 1, 0, 3, 17)],
    "Submandibular gland L": [(2, 15, 3, 1, 1, 18), (8, 12, 0, 0, 15, 5), (0, 19, 1, 1, 1, 18)],
    "Submandibular gland R": [(0, 20, 0, 1, 2, 17), (5, 15, 0, 0, 1, 19), (2, 18, 0, 2, 1, 17)],
    "Esophagus": [(6, 11, 3, 0, 2, 18), (11, 9, 0, 14, 5, 1), (4, 14, 2, 2, 9, 9)],
    "Parotid gland L": [(3, 16, 1, 0, 0, 20), (7, 11, 2, 0, 0, 20), (2, 8, 10, 0, 1, 19)],
    "Parotid gland R": [(4, 15, 1, 0, 7, 13), (7, 13, 0, 0, 9, 11), (0, 19, 1, 0, 11, 9)],
    "Spinal canal": [(0, 7, 13, 0, 2, 18), (2, 15, 3, 8, 6, 6), (1, 4, 15, 0, 3, 17)],
}
ORGANS = ("Brainstem", "Glnd_Submand_L", "Glnd_Submand_R", "Esophagus", "Parotid_L", "Parotid_R", "SpinalCanal")
TIMES = "patient,source,structure,minutes"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def page(out, metrics=()):
    write_page(out / "section.html", "ratings.html", ratings=section(out, metrics))
    return (out / "section.html").read_text(encoding="utf-8")


def saved(out):
    return {row.pop("source"): row for row in section(out).tables.get("time_saved", [])}


def test_the_published_counts_give_the_published_means(out):
    lines = [
        f"P{patient:03},{model},{organ},{rater},{score}"
        for organ, rows in PUBLISHED.items()
        for model, counts in zip("DLC", rows, strict=True)
        for rater, own in (("Dosimetrist", counts[:3]), ("Oncologist", counts[3:]))
        for patient, score in enumerate(np.repeat(["Major", "Minor", "Accept"], own), 1)
    ]
    imported(study_folder(out, 20, ("Expert", *"DLC"), ORGANS), HEADER, *lines)
    rows = [row for row in section(out).tables["rating_scores"] if row["structure"] == "(all)"]
    means = {(row["source"], row["rater"]): round(row["mean_score"], 3) for row in rows}
    assert [means[model, "(all)"] for model in "DLC"] == [2.436, 2.029, 2.432]
    assert [means[model, "Dosimetrist"] for model in "DLC"] == [2.050, 1.693, 2.143]
    assert [rows[0][f"count_{score}"] for score in (1, 2, 3)] == [18, 122, 140]
    assert all(mean in page(out) for mean in ("2.436", "2.029", "2.432"))


@pytest.mark.parametrize("state", [State.MISSING, State.EMPTY])
def test_a_contour_that_was_not_given_takes_the_lowest_score(out, state):
    study_folder(out, changes={("P002", "Acme", "Brainstem"): state})
    imported(out, HEADER, "P001,Acme,Brainstem,Ann,3", "P001,Acme,Parotid_L,Ann,3", "P002,Acme,Parotid_L,Ann,3")
    row = scores_row(out, "Acme")
    assert (row["failures"], row["unrated"], row["mean_score"], row["mean_score_of_rated"]) == (1, 0, 2.5, 3)


def test_a_failure_counts_where_it_is_all_that_a_patient_has(out):
    study_folder(out, structures=("Brainstem",), changes={("P002", "Acme", "Brainstem"): State.EMPTY})
    imported(out, HEADER, "P001,Acme,Brainstem,Ann,3", "P002,Acme,Brainstem,Ann,1")
    assert scores_row(out, "Acme")["mean_score"] == 2


def test_an_organ_that_the_reference_lacks_too_is_no_failure(out):
    study_folder(out, changes={("P002", source, "Brainstem"): State.EMPTY for source in ("Expert", "Acme")})
    imported(out, HEADER, "P001,Acme,Brainstem,Ann,3", "P002,Acme,Parotid_L,Ann,3")
    assert (scores_row(out, "Acme")["mean_score"], scores_row(out, "Acme")["unrated"]) == (3, 1)
    assert "unfinished" in page(out)


def test_a_rating_lapses_with_its_contour_and_returns_with_it(out):
    imported(study_folder(out), HEADER, "P001,Acme,Brainstem,Ann,3", "P002,Acme,Brainstem,Ann,1")
    study_folder(out, changes={("P001", "Acme", "Brainstem"): 14})
    assert (section(out).results.lapsed, scores_row(out, "Acme")["mean_score"]) == (1, 1)
    assert [case.score for case in Review(out).start("Ann")[1] if case.score] == [1]
    study_folder(out)
    assert (section(out).results.lapsed, scores_row(out, "Acme")["mean_score"]) == (0, 2)


def test_scales_are_never_mixed(out):
    imported(study_folder(out), HEADER, "P001,Acme,Brainstem,Ann,3")
    imported(out, HEADER, "P001,Acme,Brainstem,Bo,5", scale=5)
    tables = section(out).tables
    assert {(row["scale"], row["mean_score"]) for row in tables["rating_scores"]} == {(3, 3), (5, 5)}
    assert "rater_agreement" not in tables


@pytest.mark.parametrize(("power", "weights"), [(1, "linear"), (2, "quadratic")])
def test_kappa_equals_that_of_statsmodels_also_with_an_unused_score(power, weights):
    tables = np.random.default_rng(0).integers(0, 9, (6, 5, 5)) + 10 * np.eye(5)
    tables[:, 1] = tables[:, :, 1] = 0
    assert weighted_kappa(tables, power) == pytest.approx([cohens_kappa(each, wt=weights).kappa for each in tables])


def test_raters_are_compared_on_the_contours_that_both_rated(out):
    pairs = [(1, 1), (1, 2), (2, 2), (2, 2), (3, 3), (3, 2), (3, 3), (1, 1)]
    lines = [
        f"P{patient:03},Acme,Brainstem,{rater},{score}"
        for patient, pair in enumerate(pairs, 1)
        for rater, score in zip(("Ann", "Bo"), pair, strict=True)
    ]
    imported(study_folder(out, 8), HEADER, *lines, "P001,Zenith,Brainstem,Ann,1")
    (row,) = section(out).tables["rater_agreement"]
    assert (row["contours"], row["same_score"], row["kappa_linear"]) == (8, 0.75, pytest.approx(1 - 2 / 7))
    assert row["kappa_linear_low"] < row["kappa_linear"] < row["kappa_linear_high"] <= 1


def test_kappa_cannot_tell_when_every_score_is_the_same(out):
    lines = [f"P00{patient},Acme,Brainstem,{rater},3" for patient in range(1, 7) for rater in ("Ann", "Bo")]
    imported(study_folder(out, 6), HEADER, *lines)
    (row,) = section(out).tables["rater_agreement"]
    assert (row["same_score"], row["kappa_linear"], row["kappa_linear_low"]) == (1, None, None)


def test_scores_are_ranked_against_each_metric(out):
    scores = {f"P00{number}": number for number in range(1, 6)}
    imported(study_folder(out, 5), HEADER, *(f"{p},Acme,Brainstem,Ann,{score}" for p, score in scores.items()), scale=5)
    metrics = [
        {"patient": p, "source": "Acme", "structure": "Brainstem", "dice": s / 10, "hd95_mm": 9 / s, "surface_dice": 1}
        for p, s in scores.items()
    ]
    found = {row["metric"]: row["spearman"] for row in section(out, metrics).tables["rating_geometry"]}
    assert found == pytest.approx({"dice": 1, "hd95_mm": -1, "surface_dice": None, "added_path_mm": None})
    assert "Rating against geometry" in page(out, metrics)


def test_time_saved_pairs_whole_patients_with_sums_of_structures(out):
    manual = ["P001,Expert,,44", "P002,Expert,,40", "P003,Expert,,90"]
    edits = ["P001,Acme,,5", "P002,Acme,Brainstem,1", "P002,Acme,Parotid_L,2", "P003,Acme,Brainstem,1"]
    imported(study_folder(out, 3), TIMES, *manual, *edits)
    assert saved(out) == {
        "Acme": {
            "basis": "editing",
            "patients": 2,  # the third was timed in part only
            "manual_minutes": 42,
            "assisted_minutes": 4,
            "saved_minutes": 38,
            "saved_minutes_low": pytest.approx(38 - 12.706, abs=1e-3),
            "saved_minutes_high": pytest.approx(38 + 12.706, abs=1e-3),
        }
    }


def test_a_contour_that_was_not_given_saves_no_time(out):
    study_folder(out, 1, changes={("P001", "Acme", "Brainstem"): State.MISSING})
    imported(out, TIMES, "P001,Expert,Brainstem,4", "P001,Expert,Parotid_L,6", "P001,Acme,Parotid_L,1")
    assert (saved(out)["Acme"]["manual_minutes"], saved(out)["Acme"]["saved_minutes"]) == (10, 5)


def test_a_failure_of_unknown_cost_keeps_its_patient_in_and_saves_nothing(out):
    study_folder(out, 2, changes={("P001", "Acme", "Brainstem"): State.MISSING})
    imported(out, TIMES, "P001,Expert,,40", "P002,Expert,,40", "P001,Acme,Parotid_L,1", "P002,Acme,,10")
    assert (saved(out)["Acme"]["patients"], saved(out)["Acme"]["saved_minutes"]) == (2, 15)


def test_without_editing_times_rating_time_gives_an_upper_limit(out):
    imported(study_folder(out, 1), "patient,minutes", "P001,44")
    assert "Cannot tell" in page(out)
    review = Review(out)
    for case in review.start("Ann")[1]:
        review.rate(case.id, 3, 30)
    assert (saved(out)["Zenith"]["basis"], saved(out)["Zenith"]["saved_minutes"]) == ("rating only", 43)
    assert "at most" in page(out)


def test_names_stay_text_in_the_section(out):
    study_folder(out, sources=("Expert", "<i>$Acme$"))
    rows = product(("P001", "P002"), ["<i>$Acme$"], STRUCTURES, ("<script>", "Bo"), "2")
    imported(out, HEADER, *map(",".join, rows))
    assert "&lt;script&gt;" in page(out)
    assert not any(text in page(out) for text in ("<script>", "<i>", "Doe"))


def test_a_study_without_ratings_has_no_tables(out):
    assert section(study_folder(out)).tables == {}
    assert "No contour has been rated" in page(out)
