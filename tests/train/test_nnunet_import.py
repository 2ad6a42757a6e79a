import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from nnunet_trained import folders, imported

from neckline.models.imported import Handling, read_imported
from neckline.outcome.errors import RefusedError
from neckline.train.nnunet.convert import convert
from neckline.train.nnunet.pickles import read_checkpoint, read_pickle

CHECKPOINT = "fold_0/checkpoint_final.pth"
OLD_CHECKPOINT = "fold_0/model_final_checkpoint.model"
CONFIGURATION = "plans.json", "configurations", "3d_fullres"
NETWORK = *CONFIGURATION, "architecture", "arch_kwargs"
WEIGHTS = CHECKPOINT, "network_weights"
INFO = f"{OLD_CHECKPOINT}.pkl"
FORMATS = {
    ".json": (lambda path: json.loads(path.read_text()), lambda content, path: path.write_text(json.dumps(content))),
    ".pkl": (
        lambda path: pickle.loads(path.read_bytes()),
        lambda content, path: path.write_bytes(pickle.dumps(content)),
    ),
    ".pth": (lambda path: torch.load(path, weights_only=False), torch.save),
    ".model": (lambda path: torch.load(path, weights_only=False), torch.save),
}


class MakesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def changed(tmp_path, kind, place, value):
    """A copy of a model, with `value` at a place in one of its files."""
    folder, (file, *keys, last) = shutil.copytree(folders(kind)[0], tmp_path / "trained"), place
    read, write = FORMATS[Path(file).suffix]
    content = part = read(folder / file)
    for key in keys:
        part = part[key]
    part[last] = value
    write(content, folder / file)
    return folder


def converted(tmp_path, *sources, **options):
    (tmp_path / "out").mkdir()
    convert(sources, tmp_path / "out", name="neck", **options)
    return read_imported(tmp_path / "out").description


def test_the_plans_and_the_checkpoint_give_the_handling():
    old, plain, flat = (imported(kind).description for kind in ("old", "plain", "2d"))
    assert (old.handling, old.configurations[0].spacing_mm) == (Handling("SAR"), (1.8, 1.5, 1.5))
    assert (plain.handling, len(plain.configurations[0].folds)) == (Handling("SPL", mirror_axes=(0, 1, 2)), 2)
    assert flat.handling.mirror_axes == (1, 2)
    assert old.labels == {1: "gland_left", 2: "gland_right", 3: "bone", 4: "airway"}
    assert sorted(path.suffix for path in imported("plain").folder.iterdir()) == [".json", ".onnx", ".onnx"]


def test_the_trained_models_cover_transposing():
    assert [imported(kind).description.configurations[0].transpose for kind in ("regions", "v1-3d")] == [
        (2, 0, 1),
        (1, 0, 2),
    ]


def test_version_1_is_not_mirrored_unasked(tmp_path):
    description = converted(tmp_path, *folders("v1-3d"))
    assert (description.handling, description.labels[4]) == (Handling(), "label_4")


def test_an_axis_is_not_mirrored_if_one_network_was_trained_without(tmp_path):
    folder = changed(tmp_path, "2d", (CHECKPOINT, "inference_allowed_mirroring_axes"), (0,))
    assert converted(tmp_path, *folders("plain"), folder).handling.mirror_axes == (0, 1)


def test_folds_can_be_chosen_and_the_numbered_ones_leave_out_all(tmp_path):
    folder = shutil.copytree(folders("plain")[0], tmp_path / "trained")
    (folder / "fold_0").rename(folder / "fold_all")
    with pytest.raises(RefusedError, match=r"no finished fold 0\. Choose from 1, all"):
        convert([folder], tmp_path, name="neck", folds=["0"])
    assert [fold.network for fold in converted(tmp_path, folder).configurations[0].folds] == ["network-1-fold-1.onnx"]


@pytest.mark.parametrize(
    ("kind", "place"),
    [("2d", (CHECKPOINT, "logging")), ("v1-2d", (OLD_CHECKPOINT, "epoch")), ("v1-2d", (INFO, "class"))],
)
def test_no_pickle_runs_code(tmp_path, kind, place):
    folder = changed(tmp_path, kind, place, MakesFile(tmp_path / "made"))
    with pytest.raises(RefusedError, match="holds more than data"):
        converted(tmp_path, folder)
    assert not (tmp_path / "made").exists()
    FORMATS[Path(place[0]).suffix][0](folder / place[0])
    assert (tmp_path / "made").exists()  # as an ordinary loader would have done


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_values_are_read_as_plain_ones(tmp_path, protocol):
    content = {np.int64(1): np.array([1.5, 2], ">f4"), "mean": np.float32(0.5), "on": np.bool_(True)}
    expected = {1: [1.5, 2], "mean": 0.5, "on": True}
    if protocol == 2:  # PyTorch's, here in the format before its version 1.6 and with the names of NumPy 1
        torch.save(content, tmp_path / "file", _use_new_zipfile_serialization=False)
        (tmp_path / "file").write_bytes((tmp_path / "file").read_bytes().replace(b"numpy._core", b"numpy.core"))
    else:
        (tmp_path / "file").write_bytes(pickle.dumps(content, protocol))
    assert (read_checkpoint if protocol == 2 else read_pickle)(tmp_path / "file") == expected


@pytest.mark.parametrize(
    ("kind", "place", "value", "named"),
    [
        ("regions", (*CONFIGURATION, "architecture", "network_class_name"), "mednext.MedNeXt", "mednext.MedNeXt"),
        ("old", (*CONFIGURATION, "UNet_class_name"), "SwinUNet", "SwinUNet"),
        ("regions", (*CONFIGURATION, "previous_stage"), "3d_lowres", "cascade"),
        ("regions", (*CONFIGURATION, "inherits_from"), "3d_fullres", "inherits from itself"),
        ("regions", (*CONFIGURATION, "normalization_schemes"), ["RGBTo01Normalization"], "RGBTo01Normalization"),
        ("regions", (*CONFIGURATION, "resampling_fn_data"), "resample_torch_fornnunet", "resample_torch_fornnunet"),
        ("regions", (*CONFIGURATION, "resampling_fn_probabilities_kwargs", "order"), 3, "cubic"),
        ("regions", (*CONFIGURATION, "preprocessor_name"), "MyPreprocessor", "MyPreprocessor"),
        ("regions", (*CONFIGURATION, "patch_size"), [16, 31, 40], "strides"),
        ("residual", (*CONFIGURATION, "use_mask_for_norm"), [True], "use_mask_for_norm"),
        ("regions", (*NETWORK, "norm_op"), "torch.nn.GroupNorm", "GroupNorm"),
        ("regions", (*NETWORK, "nonlin"), "torch.nn.GELU", "GELU"),
        ("regions", (*NETWORK, "nonlin_first"), True, "nonlin_first"),
        ("regions", (*NETWORK, "n_conv_per_stage"), 3, "no tensor encoder.stages.0.0.convs.2"),
        ("old", (*WEIGHTS, "encoder.attention.weight"), torch.ones(2), "also has a tensor encoder.attention"),
        ("old", (*WEIGHTS, "decoder.seg_layers.1.bias"), torch.full([5], torch.nan), "not numbers"),
        ("old", (CHECKPOINT, "trainer_name"), "nnUNetTrainerBN", "nnUNetTrainerBN"),
        ("old", ("plans.json", "image_reader_writer"), "Tiff3DIO", "Tiff3DIO"),
        ("old", ("dataset.json", "channel_names"), {"0": "CT", "1": "PET"}, r"several input channels \(CT, PET\)"),
        ("old", ("dataset.json", "channel_names"), {"0": "T2"}, "'T2', not CT"),
        ("residual", ("plans.json", "foreground_intensity_properties_per_channel", "0", "min"), 0, "not CT"),
        ("old", ("dataset.json", "labels", "tongue"), 5, "seg_layers.1.weight is"),
        ("old", ("dataset.json", "labels", "airway"), 7, "count up from 1"),
        ("v1-3d", (INFO, "name"), "nnUNetTrainerV2_Mish", "nnUNetTrainerV2_Mish"),
        ("v1-3d", (INFO, "name"), "nnUNetTrainerV2_GN", "nnUNetTrainerV2_GN"),
        ("v1-3d", (INFO, "name"), "nnUNetTrainerV2CascadeFullRes", "cascade"),
        ("v1-3d", (INFO, "plans", "modalities"), {0: "MRI"}, "'MRI', not CT"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(tmp_path, kind, place, value, named):
    with pytest.raises(RefusedError, match=named):
        converted(tmp_path, changed(tmp_path, kind, place, value))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("plans.json", None, "holds neither plans.json nor plans.pkl"),
        ("plans.json", b"{}", "'configurations' is missing"),
        ("dataset.json", None, "Cannot read the model's dataset.json"),
        (CHECKPOINT, None, "No fold of the model has a checkpoint_final.pth"),
        (CHECKPOINT, b"PK\x03\x04", "checkpoint_final.pth is damaged"),
    ],
)
def test_a_missing_or_damaged_file_is_named(tmp_path, file, content, message):
    folder = shutil.copytree(folders("old")[0], tmp_path / "trained")
    (folder / file).write_bytes(content) if content else (folder / file).unlink()
    with pytest.raises(RefusedError, match=message):
        converted(tmp_path, folder)


def test_models_with_other_labels_are_not_averaged(tmp_path):
    with pytest.raises(RefusedError, match="differ in labels"):
        converted(tmp_path, *folders("2d"), *folders("regions"))


def test_a_network_is_checked_only_when_it_is_read(tmp_path):
    folder = shutil.copytree(imported("old").folder, tmp_path / "model")
    next(folder.glob("*.onnx")).write_bytes(b"other")
    model = read_imported(folder)
    with pytest.raises(RefusedError, match="checksum differs"):
        model.network(model.description.configurations[0].folds[0])
    next(folder.glob("*.onnx")).unlink()
    with pytest.raises(RefusedError, match="not a whole imported model"):
        read_imported(folder)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 4}')
    with pytest.raises(RefusedError, match="later release"):
        read_imported(tmp_path)
