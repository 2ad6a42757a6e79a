import shutil

import pytest
from io_phantoms import dicom_ct, edit, hook, scan_on, series_in, written

from neckline.io.cases import find_cases, is_cohort
from neckline.io.ct import Ct, read_ct, write_scan
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError


def nifti_case(folder):
    folder.mkdir(parents=True)
    write_scan(scan_on(), folder / "ct.nii.gz")
    return folder


def names(folder):
    return [case.name for case in find_cases(folder)]


def test_every_kind_of_case_is_listed_with_its_structures(tmp_path):
    written(nifti_case(tmp_path / "a"), Ct(scan_on()), hook(), format="nifti")
    written(tmp_path / "b" / "RS", dicom_ct(tmp_path / "b" / "images"), hook())
    shutil.make_archive(tmp_path / "c", "zip", tmp_path / "b")
    series_in(tmp_path / "d")
    write_scan(scan_on(), tmp_path / "e.nrrd")
    nifti_case(tmp_path / ".neckline-1234")
    (tmp_path / "notes.txt").touch()
    cases = find_cases(tmp_path)
    assert [case.name for case in cases] == list("abcde")
    assert [case.structures is not None for case in cases] == [True, True, True, False, False]
    assert len({read_ct(case.ct).sha256 for case in cases}) == 1
    assert all(read_structures(case.structures, read_ct(case.ct))[0].names == ["Hook"] for case in cases[:3])


@pytest.mark.parametrize("good", [nifti_case, series_in])
@pytest.mark.parametrize("content", [None, "0001.dcm", "ct.nii.gz"])
def test_a_broken_case_is_listed_and_fails_by_itself(tmp_path, good, content):
    good(tmp_path / "good")
    (tmp_path / "broken").mkdir()
    if content:
        (tmp_path / "broken" / content).write_bytes(b"junk")
    broken, _ = find_cases(tmp_path)
    assert broken.name == "broken"
    with pytest.raises(RefusedError):
        read_ct(broken.ct)


def test_copies_of_one_patient_are_separate_cases(tmp_path):
    series_in(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert names(tmp_path) == ["a", "b"]


def test_files_side_by_side_get_distinct_names(tmp_path):
    for name in ("a.nii.gz", "A.nrrd", "b.zip"):
        (tmp_path / name).touch()
    assert sorted(names(tmp_path)) == ["A.nrrd", "a.nii.gz", "b"]


def test_one_ct_or_case_is_not_a_cohort(tmp_path):
    case = nifti_case(tmp_path / "nifti")
    written(case, Ct(scan_on()), hook(), format="nifti")
    series_in(tmp_path / "flat")
    series_in(tmp_path / "nested" / "patient" / "study")
    (tmp_path / "nested" / "letters").mkdir()
    (tmp_path / "nested" / "letters" / "referral.pdf").touch()
    for path in (case, case / "ct.nii.gz", tmp_path / "flat", tmp_path / "nested", tmp_path / "nowhere"):
        assert find_cases(path) == []


def test_the_series_of_one_study_are_one_case(tmp_path):
    for name in ("S1", "S2"):
        edit(series_in(tmp_path / name), StudyInstanceUID="1.2.3")
    written(tmp_path / "RS", read_ct(tmp_path / "S1"), hook())
    assert not is_cohort(tmp_path)


def test_public_layouts(formats, planning_case, unlabelled, openkbp):
    assert len(names(unlabelled)) == 4
    assert len(names(openkbp / "validation")) == 28
    assert names(formats / "ibsi") == ["STS_002", "STS_003"]
    singles = planning_case, formats / "ct" / "philips-tilt-and-localiser", formats / "ibsi" / "STS_002"
    assert not any(map(is_cohort, singles))
