"""Make a DICOM archive as untidy as a clinic's from OpenKBP case folders. The people and numbers are invented.

python scripts/make_archive.py OPENKBP/train 40 -o ARCHIVE

ARCHIVE/truth.json lists what was done to each patient.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Origin, Scan, Structure, StructureSet
from neckline.geometry.regrid import moved, upright_scan
from neckline.io.ct import read_ct
from neckline.io.dicom_series import DicomSeries
from neckline.io.dicom_writing import new_series, write_ct_series
from neckline.io.rtstruct_writing import write_rtstruct
from neckline.io.structures import read_structures

SPELLINGS = {
    "Parotid_L": ["Parotid_L", "Lt Parotid", "L PAROTID", "parotid lt", "Parotis li", "LtParotid"],
    "Parotid_R": ["Parotid_R", "Rt Parotid", "R PAROTID", "parotid rt", "Parotis re", "RT_Partoid"],
    "SpinalCord": ["SpinalCord", "Cord", "SPINAL_CORD", "spinal cord", "Rückenmark", "SC"],
    "Brainstem": ["Brainstem", "BRAIN_STEM", "B stem", "Hirnstamm"],
    "Bone_Mandible": ["Mandible", "MANDIBLE", "Bone_Mandible", "mandibula"],
    "Esophagus": ["Esophagus", "Oesophagus", "ESOPH"],
    "Larynx": ["Larynx", "LARYNX"],
    "PTV_7000": ["PTV70", "PTV_7000", "PTV 70Gy"],
    "PTV_6300": ["PTV63", "PTV_6300"],
    "PTV_5600": ["PTV56", "PTV_5600", "ptv 56"],
}
SURNAMES = ["Abernathy", "Okonkwo", "Lindqvist", "Marchetti", "Villanueva", "Kowalczyk", "Haverford", "Nakagawa"]
# By the patient's number, over and over.
FAULTS = {2: "replan", 4: "swapped", 6: "draft", 8: "empty", 9: "cut-slice", 11: "skipped", 13: "automatic"}
FAULTS |= {15: "replan", 16: "named", 18: "short", 20: "cut-structures", 22: "twice", 24: "draft", 29: "no-ct"}
PERIOD = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="OpenKBP as case folders")
    parser.add_argument("patients", type=int)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    cases = sorted(path for path in arguments.cases.iterdir() if path.is_dir())[: arguments.patients]
    truth = [write_patient(number, case, arguments.out) for number, case in enumerate(cases)]
    (arguments.out / "truth.json").write_text(json.dumps(truth, indent=1))


def write_patient(number: int, case: Path, out: Path) -> dict[str, str]:
    chance, fault = random.Random(number), FAULTS.get(number % PERIOD, "")
    ct = read_ct(case)
    scan = upright_scan(ct.scan)
    drawn = {each.name: moved(each, scan.grid) for each in read_structures(case, ct)[0]}
    surname, patient_id = SURNAMES[number % len(SURNAMES)], str(4_100_000 + 137 * number)
    home = out / str(2015 + number % 3) / f"{surname}_{patient_id}"
    for visit in range(1 + (fault == "replan")):
        # Slices beside the structures, or in a folder of their own.
        folder = home / f"course{visit + 1}"
        images = folder / "CT" if number % 2 else folder
        series = write_ct_series(
            rescanned(scan, visit), images, patient_name=f"{surname}^Kim", patient_id=patient_id, description="H&N"
        )
        kept = {name: each for name, each in drawn.items() if fault or chance.random() > 0.15}
        treated = write_set(untidy(kept, fault, surname, chance), series, folder / "RS.dcm", "20190301")
        if fault == "draft":  # newer than the treated set, and useless
            write_set([replace(drawn[min(drawn)], name="scratch")], series, folder / "RS.copy.dcm", "20200101")
        if fault == "draft" or number % 4:
            write_plan(treated, series, folder / "RP.dcm")
        slices = sorted(images.glob("0*.dcm"))
        if broken := {"cut-slice": slices[len(slices) // 2], "cut-structures": folder / "RS.dcm"}.get(fault):
            broken.write_bytes(broken.read_bytes()[: broken.stat().st_size // 2])
        for path in slices if fault == "no-ct" else ():
            path.unlink()
    (home / "notes.txt").write_text(f"Exported for {surname}\n")
    return {"folder": home.relative_to(out).as_posix(), "source": case.name, "fault": fault}


def rescanned(scan: Scan, visit: int) -> Scan:
    noise = np.random.default_rng(visit).integers(-8, 9, scan.hu.shape, dtype=np.int16) * (scan.hu > -1000)
    return Scan(scan.hu + noise, scan.grid) if visit else scan


def untidy(drawn: dict[str, Structure], fault: str, surname: str, chance: random.Random) -> list[Structure]:
    organ = next((drawn[name] for name in ("Parotid_L", "Parotid_R", "Brainstem") if name in drawn), None)
    if organ and fault in ("skipped", "short"):
        mask = organ.mask.copy()
        mask[slice(1, None, 2) if fault == "skipped" else slice(len(mask) * 2 // 5, None)] = False
        drawn[organ.name] = Structure.from_mask(organ.name, organ.grid, mask, organ.box)
    elif organ and fault == "empty":
        drawn[organ.name] = Structure.empty(organ.name, organ.grid)
    elif fault == "swapped":
        drawn = {mirror_name(name): each for name, each in drawn.items()}
    origin = Origin.PREDICTED if fault == "automatic" else Origin.DRAWN
    structures = [replace(each, name=chance.choice(SPELLINGS[name]), origin=origin) for name, each in drawn.items()]
    if organ:
        extra = {"named": [f"Boost {surname}"], "twice": [organ.name.lower()]}.get(fault, [])
        helpers = chance.sample(["L Parotid - PTV", "Cord PRV", "SpinalCord_PRV05", "zRing", "=opt", "Cord+5mm"], 2)
        part = Structure.from_mask("", organ.grid, organ.mask & np.roll(organ.mask, 1, axis=2), organ.box)
        structures += [replace(part, name=name) for name in helpers + extra]
    return structures


def write_set(structures: list[Structure], series: DicomSeries, path: Path, date: str) -> Dataset:
    write_rtstruct(StructureSet(structures[0].grid, tuple(structures)), series, path, "Clinic", False)
    dataset = pydicom.dcmread(path)
    dataset.StructureSetDate, dataset.Manufacturer = date, "A planning system"
    dataset.save_as(path)
    return dataset


def write_plan(structures: Dataset, series: DicomSeries, path: Path) -> None:
    plan, reference = new_series(series.headers[0], uid.RTPlanStorage, "RTPLAN", []), Dataset()
    reference.ReferencedSOPClassUID = structures.SOPClassUID
    reference.ReferencedSOPInstanceUID = structures.SOPInstanceUID
    plan.RTPlanLabel, plan.RTPlanGeometry, plan.ApprovalStatus = "HN70", "PATIENT", "APPROVED"
    plan.ReferencedStructureSetSequence = [reference]
    plan.save_as(path, enforce_file_format=True)


if __name__ == "__main__":
    main()
