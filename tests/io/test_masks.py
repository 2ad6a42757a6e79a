import nibabel
import nrrd
import numpy as np
import pytest
from io_phantoms import (
    GRID,
    TURNS,
    bullseye,
    codes,
    dicom_ct,
    grid_at,
    hook,
    in_order,
    noise,
    same_voxels,
    scan_on,
    tilted,
    whole,
    written,
)

from neckline.geometry import Origin, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.masks import read_masks
from neckline.io.structures import default_format, read_structures, write_structures
from neckline.io.volumes import write_volume
from neckline.outcome.errors import RefusedError

CT = Ct(scan_on())
HOOK = whole(hook()).astype(np.uint8)


def read(tmp_path, values, grid=GRID, name="Hook.nii.gz"):
    write_volume(values, grid, tmp_path / name)
    return read_structures(tmp_path / name, CT)


@pytest.mark.parametrize("format", ["nifti", "nrrd"])
def test_overlapping_masks_and_their_origin_come_back(tmp_path, format):
    structures = bullseye(), noise("Empty", share=0), hook(origin=Origin.ESTIMATED), hook("P", origin=Origin.PREDICTED)
    written(tmp_path, CT, *structures, format=format)
    back, findings = read_structures(tmp_path, CT)
    assert [(found.name, found.origin) for found in back] == [(given.name, given.origin) for given in structures]
    assert all(map(same_voxels, back, structures))
    assert findings == []


def test_masks_copy_the_geometry_of_a_nifti_header(tmp_path):
    affine = np.array([[0, 0, -1.1, 9.3], [0.8, 0, 0, -20.7], [0, -2.5, 0, -104], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(scan_on().hu.T, None)
    image.header.set_qform(affine, code=1)
    image.header.set_sform(affine, code=2)
    image.to_filename(tmp_path / "ct.nii.gz")
    ct = read_ct(tmp_path)
    assert default_format(ct) == "nifti"
    mask = nibabel.load(written(tmp_path, ct, hook(grid=ct.scan.grid), format="nifti") / "Hook.nii.gz")
    source = nibabel.load(tmp_path / "ct.nii.gz")
    assert np.array_equal(mask.dataobj, HOOK.T)
    assert np.array_equal(mask.get_qform(), source.get_qform())
    assert np.array_equal(mask.affine, source.affine)
    assert (mask.header["qform_code"], mask.header["sform_code"], mask.get_data_dtype()) == (1, 2, np.uint8)


def test_every_axis_order_maps_through_patient_coordinates(tmp_path):
    for turn in TURNS:
        back, findings = read(tmp_path, *in_order(HOOK, *turn))
        assert same_voxels(back["Hook"], hook())
        assert findings == []


def test_a_cropped_mask_needs_no_interpolation(tmp_path):
    back, findings = read(tmp_path, HOOK[hook().box], GRID.cropped(hook().box))
    assert same_voxels(back["Hook"], hook())
    assert findings == []


def test_a_mask_on_another_grid_is_reported_and_one_elsewhere_refused(tmp_path):
    assert codes(read(tmp_path, HOOK, grid_at(-103 + 2.5 * np.arange(6)))[1]) == ["resampled"]
    assert codes(read(tmp_path, HOOK, grid_at(-109 + 2.5 * np.arange(6)))[1]) == ["partly-outside-scan"]
    with pytest.raises(RefusedError, match="outside the scan"):
        read(tmp_path, HOOK, grid_at(np.arange(6)))


@pytest.mark.parametrize("values", [HOOK * 255, HOOK * 1.0, np.where(HOOK, 0.7, 0.2), np.where(HOOK, 1, np.nan)])
def test_kinds_of_binary_mask(tmp_path, values):
    assert same_voxels(read(tmp_path, values)[0]["Hook"], hook())


def test_a_label_map_gives_a_structure_per_value(tmp_path):
    labels = np.where(HOOK, 3, 300 * whole(bullseye())).astype(np.int16)
    back, _ = read(tmp_path, labels, name="Doe Jane.nrrd")
    assert back.names == ["Label_3", "Label_300"]
    assert np.array_equal(whole(back["Label_300"]), labels == 300)


@pytest.mark.parametrize("values", [scan_on().hu, np.abs(scan_on().hu) / 7])
def test_an_image_is_not_taken_for_labels(tmp_path, values):
    with pytest.raises(RefusedError, match="not labels"):
        read(tmp_path, values)


def test_slicer_layers_keep_overlaps_names_and_colours(tmp_path):
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([[np.nan] * 3, np.diag([1.1, 0.8, 2.5])]),
        "space origin": GRID.slice_origins_mm[0],
        "kinds": ["list", "domain", "domain", "domain"],
    }
    for number, (name, layer, value) in enumerate([("Hook", 1, 4), ("Oeil", 0, 1), ("Unused", 0, 2)]):
        fields = {"ID": f"Segment_{number}", "Name": name, "Layer": layer, "LabelValue": value, "Color": "1 0.2 0"}
        header |= {f"Segment{number}_{key}": str(text) for key, text in fields.items()}
    path = tmp_path / "case.seg.nrrd"
    nrrd.write(str(path), np.stack([whole(bullseye()).T, HOOK.T * 4]).astype(np.uint8), header)
    path.write_bytes(path.read_bytes().replace(b"Oeil", "Œil".encode()))
    back, _ = read_structures(path, CT)
    assert same_voxels(back["Hook"], hook())
    assert same_voxels(back["Œil"], bullseye())
    assert back["Unused"].is_empty
    assert back["Hook"].colour == (255, 51, 0)


def test_file_names_are_safe_distinct_and_give_the_names_back(tmp_path):
    names = ["a/b", "..", "a\\b|c?", "CON", "nul.x", "end.", "gtv", "GTV", "GTV", "95%", "%2F", "ct", "Œil", "x.seg"]
    folder = written(tmp_path, CT, *map(hook, names), format="nrrd")
    files = [path.name for path in folder.iterdir()]
    assert len({name.casefold() for name in files}) == len(names)
    assert not any(set(name) & set('<>:"/\\|?*') or name.split(".")[0].lower() in ("", "con", "nul") for name in files)
    assert sorted(structure.name for structure in read_masks(folder)) == sorted(names)


def test_the_ct_and_dose_beside_masks_are_not_masks(tmp_path):
    for name, values in (("ct", scan_on().hu), ("dose", HOOK * 70.3), ("Hook", HOOK)):
        write_volume(values, GRID, tmp_path / f"{name}.nii.gz")
    assert read_structures(tmp_path, CT)[0].names == ["Hook"]


def test_one_damaged_mask_is_named_rather_than_skipped(tmp_path):
    folder = written(tmp_path, CT, hook(), bullseye(), format="nifti")
    (folder / "Hook.nii.gz").write_bytes(b"")
    with pytest.raises(RefusedError, match="The mask Hook is cut short"):
        read_structures(folder, CT)


@pytest.mark.parametrize("heights", [[0, 3, 6, 12, 18, 24], [0, 2.5, 5, 8, 11, 15.2]])
def test_masks_of_an_uneven_series_get_an_even_grid_and_its_ct(tmp_path, heights):
    ct = dicom_ct(tmp_path / "dicom", grid_at(heights))
    structure = noise(grid=ct.scan.grid)
    findings = write_structures(StructureSet(ct.scan.grid, (structure,)), ct, tmp_path / "out", StructureFormat.NIFTI)
    assert codes(findings) == ["masks-evenly-spaced"]
    even = read_ct(tmp_path / "out").scan
    assert even.grid.positions_mm[[0, -1]] == pytest.approx([heights[0], heights[-1]])
    assert np.array_equal(even.hu[-1], ct.scan.hu[-1])
    assert read_masks(tmp_path / "out" / "structures")[0].grid.matches(even.grid)
    assert same_voxels(read_structures(tmp_path / "out", ct)[0]["Noise"], structure)


def test_masks_of_a_tilted_series_keep_the_shear(tmp_path):
    ct = dicom_ct(tmp_path / "dicom", tilted())
    (back,) = read_masks(written(tmp_path, ct, noise(grid=ct.scan.grid), format="nifti"))
    assert back.grid.matches(tilted())
    assert same_voxels(back, noise())
