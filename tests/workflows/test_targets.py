"""`neckline targets` on the demo patient."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from target_phantoms import ball, share, whole
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.geometry import Origin, Structure, StructureSet
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import segment
from neckline.segment.organs import Organ, Status
from neckline.targets.protocol_files import read_protocol, structures_used
from neckline.workflows import contouring, targets_export
from neckline.workflows.demo import DEMO_PATIENT


class Patient:
    def __init__(self, folder):
        self.folder = folder
        write_ct_series(read_ct(DEMO_PATIENT).scan, folder / "ct", patient_name="A^", patient_id="a", description="")
        self.ct = read_ct(folder / "ct")
        bundles, template = contouring.Settings().loaded
        names = [*(choice.structure for choice in template.structures), *structures_used(read_protocol("hn001"))]
        self.anatomy = segment(self.ct.scan, bundles, names)
        self.gtvs = [self.ball("GTVp", "Nasopharynx", 11), self.ball("GTVn 1", "LN_Neck_II_L", 9)]

    def ball(self, name, within, radius_mm):
        return ball(name, self.ct.scan.grid, self.anatomy.organs[within].structure.centre_mm, radius_mm)

    def drawn(self, folder, structures):
        write_structures(StructureSet(self.ct.scan.grid, tuple(structures)), self.ct, folder, StructureFormat.RTSTRUCT)
        return folder / "rtstruct.dcm"

    def run(self, folder, structures, *options, ct=None, protocol="hn001"):
        given = self.drawn(folder / "given", structures) if isinstance(structures, list) else structures
        fixed = [ct or self.folder / "ct", "--structures", given, "--protocol", protocol, "-o", folder / "out"]
        result = CliRunner().invoke(app, ["targets", *map(str, [*fixed, *options])], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads((folder / "out" / "run.json").read_text())


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    return Patient(tmp_path_factory.mktemp("patient"))


@pytest.fixture
def quick(patient, monkeypatch):
    """The patient, whose anatomy is not contoured again."""

    def known(scan, bundles, names, progress, supplied):
        own = {name: Organ(name, Status.SUPPLIED, structure) for name, structure in supplied.items()}
        return replace(patient.anatomy, organs=patient.anatomy.organs | own)

    monkeypatch.setattr(contouring, "segment", known)
    return patient


def test_every_option_at_once_into_an_rtstruct(patient, tmp_path):
    small, own = patient.ball("GTVn 2", "LN_Neck_IB_R", 5), patient.ball("My CTV", "Nasopharynx", 18)
    options = ["--t-category", "2", "--parts", "--shells", "--ptv", "3", "--versus", "rtog0225"]
    record = patient.run(
        tmp_path, [*patient.gtvs, small, own], *options, "--audit", "my ctv=mid", "--small-node", "GTVn 2"
    )
    back, _ = read_structures(tmp_path / "out" / "rtstruct.dcm", patient.ct)
    assert {"CTV_SmallNode", "CTVp_High", "CTVn_Mid", "CTV_Mid-High", "PTV_Low", "Parotid_L"} <= set(back.names)
    assert (share(small, back["CTV_SmallNode"]), share(small, back["CTV_High"])) == (1, 0)
    assert (whole(back["CTVp_Low"]) | whole(back["CTVn_Low"]) == whole(back["CTV_Low"])).all()
    assert (whole(back["CTV_Mid-High"]) == whole(back["CTV_Mid"]) & ~whole(back["CTV_High"])).all()
    assert [back[name].origin is Origin.ESTIMATED for name in ("CTV_High", "CTV_Mid", "PTV_Low")] == [False, True, True]
    for gtv in patient.gtvs:
        assert np.array_equal(np.concatenate(back[gtv.name].outlines), np.concatenate(gtv.outlines))
    own_audit, versus = record["results"]["audits"]
    assert own_audit["uncovered"]
    assert {"CTV_High", "CTV-Expansion", "CTV-Overall"} <= versus["scores"].keys()
    assert {"untreated-assumed", "versus-unsure-rule"} <= {finding["code"] for finding in record["findings"]}
    assert (tmp_path / "out" / "report.html").stat().st_size


@pytest.mark.parametrize(("format", "path"), [("nifti", "structures"), ("seg", "seg.dcm")])
def test_other_formats_with_a_clinics_own_names(quick, tmp_path, format, path):
    (tmp_path / "aliases.toml").write_text('format = 1\n[aliases]\n"Stamm" = "Brainstem"\n"Herd" = "GTVp"\n')
    brainstem = replace(quick.anatomy.organs["Brainstem"].structure, name="Stamm", origin=Origin.DRAWN)
    primary = quick.ball("Herd", "Cavity_Oral", 11)
    options = "--site", "oral cavity", "--t-category", "T2", "--format", format, "--aliases", tmp_path / "aliases.toml"
    quick.run(tmp_path, [primary, brainstem], *options, protocol="five-plus-five")
    back, _ = read_structures(tmp_path / "out" / path, quick.ct)
    assert share(primary, back["CTV_High"]) == share(back["CTV_High"], back["CTV_Low"]) == 1
    assert back["Brainstem"].origin is Origin.DRAWN


def test_a_gtv_named_as_an_organ_stays_a_gtv_and_keeps_its_name(quick, tmp_path):
    primary = replace(quick.gtvs[0], name="Brainstem")
    record = quick.run(tmp_path, [primary], "--t-category", 2, "--gtvp", "Brainstem")
    back, _ = read_structures(tmp_path / "out" / "rtstruct.dcm", quick.ct)
    assert (back["Brainstem"].kind, back["Brainstem"].box) == ("GTV", primary.box)
    codes = {finding["code"] for finding in record["findings"]}
    assert codes & {"renamed", "supplied"} == {"renamed"}


def refused(patient, folder, message, structures, *options):
    with pytest.raises(RefusedError, match=message):
        patient.run(folder, structures, *options)
    assert [path.name for path in folder.iterdir()] == ["given"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "T category is missing"),
        ("--t-category x", "is not 1 to 4"),
        ("--t-category 2 --postoperative", "untreated neck"),
        ("--t-category 2 --n-category pN1", "untreated neck"),
        ("--t-category 2 --gtvp tumour", "No structures are named 'tumour'"),
        ("--t-category 2 --invaded elbow", "is not known"),
        ("--t-category 2 --versus dahanca", "does not cover the nasopharynx"),
        ("--t-category 2 --small-node 1", "lower dose is for"),
    ],
)
def test_what_is_stated_wrongly_is_refused(quick, tmp_path, options, message):
    refused(quick, tmp_path, message, quick.gtvs, *options.split())


def test_a_missing_primary_is_refused(quick, tmp_path):
    refused(quick, tmp_path, "primary GTV", quick.gtvs[1:], "--t-category", 2)


def test_a_gtv_from_another_frame_of_reference_is_refused(quick, tmp_path):
    path = quick.drawn(tmp_path / "given", quick.gtvs)
    dataset, other = pydicom.dcmread(path), pydicom.uid.generate_uid()
    for element in dataset.iterall():
        if element.keyword.endswith("FrameOfReferenceUID"):
            element.value = other
    dataset.save_as(path)
    refused(quick, tmp_path, "frame of reference", path, "--t-category", 2)


def test_a_gtv_named_as_a_target_is_refused(quick, tmp_path):
    primary = replace(quick.gtvs[0], name="ctv_high")
    refused(quick, tmp_path, "as a target is", [primary], "--t-category", 2, "--gtvp", "ctv_high")


def test_a_level_on_the_wrong_side_is_refused(quick, tmp_path):
    wrong = replace(quick.anatomy.organs["LN_Neck_II_R"].structure, name="LN_Neck_II_L")
    refused(quick, tmp_path, "on the patient's right", [*quick.gtvs, wrong], "--t-category", 2)


def test_a_node_whose_name_reads_as_a_level_does_not_replace_that_level(quick, tmp_path):
    structures = [quick.gtvs[0], replace(quick.gtvs[1], name="LN II L")]
    refused(quick, tmp_path, "If it is a node", structures, "--t-category", 2)


def test_a_target_that_is_damaged_in_writing_leaves_nothing(quick, tmp_path, monkeypatch):
    def damaging(structures, *arguments, **options):
        high = structures["CTV_High"]
        mask = high.mask & ~quick.gtvs[1].mask_in(high.box)
        kept = [Structure.from_mask(s.name, s.grid, mask, s.box) if s is high else s for s in structures]
        return write_structures(replace(structures, structures=tuple(kept)), *arguments, **options)

    monkeypatch.setattr(targets_export, "write_structures", damaging)
    refused(quick, tmp_path, "failed a safety check.*GTVn 1", quick.gtvs, "--t-category", 2)


def test_a_scan_that_ends_inside_the_target_is_labelled_incomplete(patient, tmp_path):
    scan = patient.ct.scan
    lowest = round(scan.grid.to_index(patient.anatomy.organs["LN_Neck_III_L"].structure.centre_mm)[0])
    box = (slice(lowest, scan.grid.shape[0]), *scan.grid.whole[1:])
    short = replace(scan, hu=scan.hu[box], grid=scan.grid.cropped(box))
    write_ct_series(short, tmp_path / "ct", patient_name="A^", patient_id="a", description="")
    ct = read_ct(tmp_path / "ct")
    gtv = ball("GTV", ct.scan.grid, patient.gtvs[0].centre_mm, 10)
    write_structures(StructureSet(ct.scan.grid, (gtv,)), ct, tmp_path / "given", StructureFormat.RTSTRUCT)
    record = patient.run(tmp_path, tmp_path / "given", "--t-category", 1, ct=tmp_path / "ct")
    assert {"LN_Neck_III_L", "LN_Neck_IVB_R"} <= set(record["results"]["targets"][-1]["incomplete"])
    assert pydicom.dcmread(tmp_path / "out" / "rtstruct.dcm").StructureSetLabel == "INCOMPLETE"
