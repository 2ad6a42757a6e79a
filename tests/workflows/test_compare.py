import csv
import subprocess
import sys

import numpy as np
import pydicom
import pytest
from io_phantoms import codes, dicom_ct, edit, item, whole, written
from metric_shapes import SPACE, blob, block, prism, square

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import structure_from_outlines
from neckline.io.dose import read_dose
from neckline.io.masks import read_masks
from neckline.io.volumes import read_volume, write_volume
from neckline.outcome.errors import RefusedError
from neckline.workflows.compare import compare

DOSE_GRID = Grid.axial((30, 30, 30), (2, 2, 3), (-40, -28, -104))


@pytest.fixture
def ct(tmp_path):
    return dicom_ct(tmp_path / "ct", SPACE)


def table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def compared(tmp_path, ct, references, tests, /, format="rtstruct", **options):
    paths = [written(tmp_path / side, ct, *each, format=format) for side, each in (("a", references), ("b", tests))]
    _, findings = compare(*paths, tmp_path / "out", **options)
    return table(tmp_path / "out" / "metrics.csv"), codes(findings)


def states(rows):
    return [(row["structure"], row["status"]) for row in rows]


def ramp(grid):
    """Rises by 1 Gy per mm towards the head, and a little towards the left."""
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return (points[..., 2] + 120 + points[..., 0] / 10).astype(np.float32)


def rtdose(path, ct, *, falling=False, absolute=False, **attributes):
    order = slice(None, None, -1 if falling else 1)
    origins = DOSE_GRID.slice_origins_mm[order]
    dataset = item(
        SOPClassUID=pydicom.uid.RTDoseStorage,
        SOPInstanceUID="1.2.3",
        PatientID="P123",
        FrameOfReferenceUID=ct.dicom.frame_of_reference_uid,
        ImagePositionPatient=origins[0].tolist(),
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[2, 3],
        GridFrameOffsetVector=(origins[:, 2] - (0 if absolute else origins[0, 2])).tolist(),
        DoseGridScaling=0.002,
        DoseUnits="GY",
        DoseSummationType="PLAN",
    )
    dataset.set_pixel_data(np.rint(ramp(DOSE_GRID)[order] / 0.002).astype(np.uint16), "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)
    edit([path], **attributes)
    return path


def test_every_structure_gets_a_row_with_its_state(tmp_path, ct):
    names = "Lt Parotid", "my ROI", "Cord", "Larynx", "Lens_L"
    references = [*(blob(1, name) for name in names), Structure.empty("Lens_R", SPACE)]
    above = structure_from_outlines("Lens_L", SPACE, [square(0, 0, z, 5) for z in (0, 2.5)])
    tests = [blob(2, "PAROTID_L"), blob(1, "My_roi"), blob(1, "SpinalCanal"), Structure.empty("larynx", SPACE), above]
    rows, findings = compared(tmp_path, ct, references, [*tests, blob(1, "Lens_R")], ct=tmp_path / "ct")
    assert states(rows) == [
        ("Parotid_L", "compared"),
        ("my ROI", "compared"),
        ("SpinalCord", "missing in test"),
        ("Larynx", "empty in test"),
        ("Lens_L", "outside the scan"),
        ("Lens_R", "empty in reference"),
        ("SpinalCanal", "missing in reference"),
    ]
    assert [row["dice"] for row in rows[1:]] == ["1", "", "0", "", "", ""]
    assert (rows[0]["reference_name"], rows[0]["test_name"], rows[0]["tolerance_mm"]) == (
        "Lt Parotid",
        "PAROTID_L",
        "3",
    )
    assert {"empty-in-test", "missing-in-test", "outside-scan"} <= set(findings)


def test_two_structures_of_one_meaning_are_not_guessed_between(tmp_path, ct):
    references = [blob(1, "Parotid_L"), blob(1, "Brainstem"), blob(1, "Larynx")]
    tests = [blob(1, name) for name in ("Lt Parotid", "L Parotid", "Brain stem", "brainstem")]
    rows, findings = compared(tmp_path, ct, references, [*tests, blob(1, "LARYNX_"), Structure.empty("Larynx", SPACE)])
    assert [(row["reference_name"], row["test_name"]) for row in rows if row["dice"]] == [
        ("Brainstem", "brainstem"),
        ("Larynx", "LARYNX_"),
    ]
    assert states(rows)[:3] == [(name, "ambiguous name") for name in ("Parotid_L", "Lt Parotid", "L Parotid")]
    assert "ambiguous-name" in findings


def test_aliases_and_chosen_pairs(tmp_path, ct):
    aliases = tmp_path / "aliases.toml"
    aliases.write_text('[aliases]\n"PG li" = "Parotid_L"')
    references, tests = [blob(1, "PG li"), blob(1, "Cord")], [blob(1, "Parotid_L"), blob(2, "Canal")]
    rows, _ = compared(tmp_path, ct, references, tests, aliases=aliases, pairs=[("cord", "Canal")])
    assert states(rows) == [("SpinalCord", "compared"), ("Parotid_L", "compared")]
    with pytest.raises(RefusedError, match="no structures named 'Chord'"):
        compare(tmp_path / "a", tmp_path / "b", tmp_path / "other", pairs=[("Chord", "Canal")])
    assert not (tmp_path / "other").exists()


def test_lone_organs_of_different_names_are_not_paired(tmp_path, ct):
    rows, findings = compared(tmp_path, ct, [blob(1, "Parotid_L")], [blob(1, "Parotid_R")])
    assert states(rows) == [("Parotid_L", "missing in test"), ("Parotid_R", "missing in reference")]
    assert "nothing-paired" in findings


def test_a_lone_mask_does_not_pass_on_its_file_name(tmp_path):
    paths = tmp_path / "Doe_Jane.nii.gz", tmp_path / "Doe_Jane_auto.nrrd"
    for seed, path in enumerate(paths):
        write_volume(whole(blob(seed)).view(np.uint8), SPACE, path)
    (row,), _ = compare(*paths, tmp_path / "out")
    assert row.agreement.status == "compared"
    assert not any("Doe_" in path.read_text(encoding="utf-8") for path in (tmp_path / "out").iterdir())


def test_the_command_keeps_names_as_text_and_patients_out(tmp_path, ct):
    paths = [written(tmp_path / str(seed), ct, blob(seed, "=<b>x</b>")) for seed in (1, 2)]
    command = [sys.executable, "-m", "neckline", "compare", *paths, "--ct", tmp_path / "ct", "-o", tmp_path / "out"]
    assert subprocess.run([*command, "--tolerance", "0.5", "--per-slice"], capture_output=True).returncode == 0
    (row,) = table(tmp_path / "out" / "metrics.csv")
    assert (row["structure"], row["tolerance_mm"], row["basis"]) == ("'=<b>x</b>", "0.5", "outlines")
    page, record = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "run.json"))
    assert "=&lt;b&gt;x" in page
    assert not any(text in page + record for text in ("Doe^", "P123", str(tmp_path), "://"))
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)


@pytest.mark.parametrize("stored", [{}, {"falling": True}, {"absolute": True}])
def test_dose_in_a_known_gradient(tmp_path, ct, stored):
    dose = rtdose(tmp_path / "dose.dcm", ct, **stored)
    (row,), _ = compared(tmp_path, ct, [prism("A", range(4, 9), x=-7.5)], [prism("A", range(4, 13), x=-7.5)], dose=dose)
    values = [float(row[f"dose_{key}_gy"]) for key in ("mean_reference", "mean_change", "d003cc_change")]
    assert values == pytest.approx([35, 5, 10], abs=0.01)
    assert float(row["dose_d2_reference_gy"]) == pytest.approx(40.6, abs=0.06)  # the top slice's left tenth
    curve = {each["dose_gy"]: each for each in table(tmp_path / "out" / "dvh.csv") if each["source"] == "reference"}
    assert [curve[dose]["volume_percent"] for dose in ("0", "29", "31", "39", "40.8")] == [
        "100",
        "100",
        "80",
        "20",
        "0",
    ]


def test_no_dose_is_given_for_a_structure_beyond_the_dose_grid(tmp_path, ct):
    lower = DOSE_GRID.cropped((slice(0, 15), slice(0, 30), slice(0, 30)))
    write_volume(ramp(lower), lower, tmp_path / "dose.nii.gz")
    shapes = [block("A", (2, 8))], [block("A", (2, 18))]
    (row,), findings = compared(tmp_path, ct, *shapes, format="nifti", dose=tmp_path / "dose.nii.gz")
    assert (bool(row["dose_mean_reference_gy"]), row["dose_mean_test_gy"], row["dose_mean_change_gy"]) == (True, "", "")
    assert "beyond-dose" in findings


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"DoseUnits": "RELATIVE"}, "absolute dose"),
        ({"DoseGridScaling": 0.2}, "cGy"),
        ({"DoseGridScaling": ...}, "damaged"),
        ({"PixelData": ...}, "only DVHs"),
        ({"FrameOfReferenceUID": "1.2"}, "frame of reference"),
        ({"GridFrameOffsetVector": list(range(5, 65, 2))}, "two positions"),
        ({"SOPClassUID": pydicom.uid.RTPlanStorage}, "no RTDOSE"),
    ],
)
def test_unusable_doses_are_refused(tmp_path, ct, change, cause):
    with pytest.raises(RefusedError, match=cause):
        compared(tmp_path, ct, [blob(1)], [blob(2)], dose=rtdose(tmp_path / "dose.dcm", ct, **change))


def test_the_dose_of_one_beam_is_pointed_out(tmp_path, ct):
    assert codes(read_dose(rtdose(tmp_path / "d.dcm", ct, DoseSummationType="BEAM")).findings) == ["dose-partial"]


def test_a_dose_on_the_masks_own_grid_is_read_voxel_by_voxel(tmp_path, openkbp):
    case = openkbp / "validation" / "pt_201"
    rows, _ = compare(case, case, tmp_path / "out", dose=case / "dose.nii.gz")
    volume = read_volume(case / "dose.nii.gz", "The dose")
    for row, structure in zip(rows, read_masks(case / "structures"), strict=True):
        gy = (volume.layers[0] * volume.slope)[whole(structure)]
        assert row.dose.reference.mean_gy == pytest.approx(gy.mean(), abs=0.001)
        assert row.dose.reference.d2_gy == pytest.approx(np.percentile(gy, 98, method="higher"), abs=0.1)


def test_clinical_contours_against_curated_ones(tmp_path, planning_case):
    rows, _ = compare(planning_case / "clinical.dcm", planning_case / "pddca", tmp_path / "out")
    dice = {row.match.name: row.agreement.dice for row in rows}
    assert (dice["Parotid_L"], dice["Parotid_R"]) == pytest.approx((0.74, 0.79), abs=0.005)


def test_the_patients_name_in_a_structures_name_is_not_passed_on(tmp_path, ct):
    ct.dicom.headers[0].PatientName = "Smithers^Jo"
    mask = np.zeros(SPACE.shape, dtype=bool)
    mask[3:6, 5:9, 5:9] = True
    boost, alone = (Structure.from_mask(name, ct.scan.grid, mask) for name in ("Smithers Jo boost", "Smithers old"))
    rows, _ = compared(tmp_path, ct, [boost, alone], [boost])
    assert states(rows) == [("… … boost", "compared"), ("… old", "missing in test")]
    assert not [path.name for path in (tmp_path / "out").iterdir() if b"Smithers" in path.read_bytes()]


def test_the_command_names_the_dvh_file(tmp_path, ct):
    mask = np.zeros(SPACE.shape, dtype=bool)
    mask[3:6, 5:9, 5:9] = True
    path = written(tmp_path / "a", ct, Structure.from_mask("Brainstem", ct.scan.grid, mask))
    write_volume(ramp(DOSE_GRID), DOSE_GRID, tmp_path / "dose.nii.gz")
    arguments = ["compare", path, path, "--dose", tmp_path / "dose.nii.gz", "-o", tmp_path / "out"]
    command = [sys.executable, "-c", "from neckline.cli.app import app; app()", *map(str, arguments)]
    assert "dvh.csv" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
