"""One sound file for each reader, and how it is read."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import nrrd
import numpy as np
import pydicom
from bad_files import signed, zipped
from io_phantoms import GRID, dicom_ct, hook, multi_frame, scan_on, whole, written
from listed_models import hollow_model
from rating_studies import study_folder

import neckline
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import template_for
from neckline.dataset import folder as dataset_folder
from neckline.dataset.reading import read_dataset
from neckline.dataset.register import Register
from neckline.dataset.voxels import write_voxels
from neckline.io import proposals
from neckline.io.ct import read_ct, write_scan
from neckline.io.dose import read_dose
from neckline.io.spreadsheet import read_rows
from neckline.io.structures import read_structures
from neckline.io.tables import Table, write_csv, write_xlsx
from neckline.metrics.settings import chosen_tolerances
from neckline.models.atlas import read_atlas
from neckline.models.bundle import Description, Output, Stage, read_bundle
from neckline.models.imported import read_imported
from neckline.models.listing import read_listing
from neckline.models.perceptron import Perceptron
from neckline.models.unpacking import unpack
from neckline.study.inventory import read_inventory
from neckline.study.plan import read_plan
from neckline.study.pseudonyms import pseudonyms, write_pseudonyms
from neckline.study.rating_sheet import COLUMNS
from neckline.study.rating_store import RatingStore
from neckline.targets.learned import model as learned
from neckline.targets.learned.settings import Features, Shaping
from neckline.targets.protocol_files import read_protocol
from neckline.train.pack import Pack, PackedCase, read_pack
from neckline.train.recipe import read_recipe
from neckline.train.target.recipe import read_recipe as read_target_recipe

PACKAGE = Path(neckline.__file__).parent
OUTPUT = Output("Brainstem", 25, (0, 0, 0), (1, 1, 1), 3)
ANY_SHA256 = "0" * 64
SETTINGS = {
    "aliases.toml": ('format = 1\n[aliases]\n"Ohrspeicheldrüse li" = "Parotid_L"\n"Opt 1" = "-"\n', NameMatcher),
    "template.toml": (
        'longest_name = 16\n[[structures]]\nstructure = "Brainstem"\nname = "Tronc cérébral"\ncolour = [1, 2, 3]\n',
        lambda path: template_for(["Brainstem"], path),
    ),
    "study.toml": (
        'reference = "manual"\nrequired_share = 0.8\n[sources.Acme]\nprefix = "A_"\n[limits.default]\ndice = 0.8\n',
        lambda path: read_plan(path, {})[0],
    ),
    "tolerances.toml": (PACKAGE / "metrics/data/tolerances.toml", chosen_tolerances),
    "protocol.toml": (PACKAGE / "targets/protocols/dahanca.toml", read_protocol),
    "listing.toml": (PACKAGE / "models/open/hnlnl.toml", read_listing),
    "recipe.toml": (PACKAGE / "train/recipes/quick.toml", lambda path: read_recipe(str(path))),
    "target.toml": (PACKAGE / "train/target/recipes/standard.toml", read_target_recipe),
}


@contextmanager
def holding(path, data):
    sound = path.read_bytes()
    path.write_bytes(data)
    try:
        yield
    finally:
        path.write_bytes(sound)


def readers_in(home):
    """By the file's path within `home`, a function of its whole path."""
    return _images(home) | _tables_and_settings(home) | _models(home) | _stores(home)


def _images(home):
    ct = dicom_ct(home / "ct")
    slices = sorted((home / "ct").iterdir())
    (home / "ct.zip").write_bytes(zipped({path.name: path.read_bytes() for path in slices}))
    multi_frame(slices, home / "frames.dcm")
    for name in ("ct.nii", "ct.nii.gz", "ct.nrrd"):
        write_scan(scan_on(), home / name)
    header = nrrd.read_header(str(home / "ct.nrrd")) | {"encoding": "raw", "Segment0_ID": "A", "Segment0_Name": "Hook"}
    nrrd.write(str(home / "a.seg.nrrd"), whole(hook()).T.astype(np.uint8), header)
    for format in ("rtstruct", "seg", "nifti"):
        written(home, ct, hook(), format=format)
    dose = pydicom.dcmread(slices[0])
    dose.SOPClassUID, dose.DoseUnits, dose.DoseGridScaling = pydicom.uid.RTDoseStorage, "GY", 0.01
    dose.NumberOfFrames, dose.GridFrameOffsetVector, dose.PixelData = 2, [0, 3], b"\1\1" * 2 * dose.Rows * dose.Columns
    dose.save_as(home / "dose.dcm")
    structures = ("rtstruct.dcm", "seg.dcm", "a.seg.nrrd", "structures/Hook.nii.gz")
    return {
        "ct/0003.dcm": lambda path: read_ct(path.parent),
        **dict.fromkeys(("ct.zip", "frames.dcm", "ct.nii", "ct.nii.gz", "ct.nrrd"), read_ct),
        **dict.fromkeys(structures, lambda path: read_structures(path, ct)),
        "dose.dcm": read_dose,
    }


def _tables_and_settings(home):
    table = Table(["patient", "structure", "minutes"], [{"patient": "Zoë", "structure": "Lips", "minutes": 2.5}])
    write_csv(home / "times.csv", table)
    write_xlsx(home / "times.xlsx", {"Times": table})
    for name, (content, _) in SETTINGS.items():
        (home / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content.encode())
    tables = dict.fromkeys(("times.csv", "times.xlsx"), lambda path: read_rows(path, COLUMNS))
    return tables | {name: read for name, (_, read) in SETTINGS.items()}


def _models(home):
    for name in ("bundle", "atlas", "learned", "unpacked"):
        (home / name).mkdir()
    (home / "bundle/a.onnx").write_bytes(b"network")
    stage = Stage("a.onnx", ANY_SHA256, (1, 1, 1), (2, 2, 2))
    Description("own", (OUTPUT,), (stage,), (1, 1, 1), ((0, 0, 0), (9, 9, 9)), False).write(home / "bundle")
    (home / "bundle/model.json").write_bytes(signed(home / "bundle/a.onnx", "model.json"))
    shutil.copy(PACKAGE / "models/built-in/atlas.toml", home / "atlas")
    np.savez(home / "atlas/atlas.npz", **{"Lips.misfit": 1.0})
    hollow_model(home, "hnlnl")
    group, network = learned.Group(None, None, 9, 0, (1, 9), {}), learned.Network("relu", 1, False, 0.5)
    target = learned.Description(
        "own", "CTV", ("GTV",), Features(("tumour",)), Shaping(), (), (group,), (network,), 1, ""
    )
    layer = np.zeros((len(learned.about_anatomy(target.features)), 2)), np.zeros(2)
    learned.write_target_model(home / "learned", target, [Perceptron((layer,), "relu")])
    case = PackedCase(np.zeros((2, 3, 4), "u1"), np.ones((1, 2, 3, 4), "u1"), np.ones((1, 2), bool), np.ones(3))
    Pack(read_recipe("quick"), (OUTPUT,), ((0, 0, 0), (9, 9, 9)), (case,)).write(home / "pack.npz")
    (home / "model.zip").write_bytes(zipped({"m/plans.json": "{}", "m/fold_0/checkpoint_final.pth": "weights"}))

    def weights(path):
        with holding(path.with_name("model.json"), signed(path, "model.json")):
            return learned.read_target_model(path.parent)

    def atlas(path):
        with holding(path.with_name("atlas.toml"), signed(path, "atlas.toml")):
            return read_atlas(path.parent).usual_misfit("Lips")

    return {
        **dict.fromkeys(("bundle/model.json", "bundle/a.onnx"), lambda path: read_bundle(path.parent)),
        "atlas/atlas.npz": atlas,
        "hnlnl/model.json": lambda path: read_imported(path.parent),
        "learned/model.json": lambda path: learned.read_target_model(path.parent),
        "learned/weights.npz": weights,
        "pack.npz": read_pack,
        "model.zip": lambda path: unpack([path], ["m"], ["0"], home / "unpacked"),
    }


def _stores(home):
    study, dataset = study_folder(home / "study", patients=1), home / "dataset"
    write_pseudonyms(study, {"Doe": "P001"})
    RatingStore(study).save()
    dataset_folder.claim(dataset, home / "ct")
    Register(dataset).split(["P001"], [], None)
    write_voxels(dataset / "cache/a.npz", scan_on(GRID), [hook()])
    case = {"name": "P001-1", "patient": "P001", "held_out": False, "partial": [], "file": "a.npz", "masks": {"A": [0]}}
    dataset_folder.write_index(dataset, [case], {})
    (home / "proposed.json.gz").write_bytes(proposals.encoded([proposals.Proposed.of(hook())]))

    def contour(_):
        inventory = read_inventory(study)
        return inventory.structure(inventory.patients[0].contours[0])

    return {
        **dict.fromkeys(("study/private/inventory.json", "study/private/P001.npz"), contour),
        "study/private/pseudonyms.json": lambda _: pseudonyms(study, ["Roe"]),
        "study/private/ratings.sqlite": lambda _: RatingStore(study).ratings(),
        **dict.fromkeys(("dataset/dataset.json", "dataset/cache/a.npz"), lambda _: read_dataset(dataset)[0].read()),
        "dataset/private/register.json": lambda _: Register(dataset),
        "proposed.json.gz": lambda path: proposals.read_proposals([path]),
    }
