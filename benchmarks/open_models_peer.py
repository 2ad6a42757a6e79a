"""Makes the model that `open_models.py` times, as nnU-Net would save it. Runs in the peers' environment."""

import json
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from scipy.ndimage import zoom
from sklearn.cluster import KMeans

OUTPUTS = 20
SPACING_MM = (1.0, 0.75, 0.75)
SIZES = {"full": ([32, 64, 128, 256, 320, 320], 128), "trial": ([8, 16, 32], 48)}
INTENSITIES = {"min": -1024, "percentile_00_5": -1000, "percentile_99_5": 1500, "mean": 0, "std": 400}


def configuration(features, window):
    stages = len(features)
    network = {
        "n_stages": stages,
        "features_per_stage": features,
        "kernel_sizes": [[3, 3, 3]] * stages,
        "strides": [[1, 1, 1]] + [[2, 2, 2]] * (stages - 1),
        "n_conv_per_stage": [2] * stages,
        "n_conv_per_stage_decoder": [2] * (stages - 1),
        "conv_op": "torch.nn.Conv3d",
        "conv_bias": True,
        "norm_op": "torch.nn.InstanceNorm3d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    settings = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [window] * 3,
        "spacing": SPACING_MM,
        "normalization_schemes": ["CTNormalization"],
        "use_mask_for_norm": [False],
        "architecture": {
            "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
            "arch_kwargs": network,
            "_kw_requires_import": ["conv_op", "norm_op", "nonlin"],
        },
    }
    for kind, order in {"data": 3, "seg": 1, "probabilities": 1}.items():
        options = {"is_seg": kind == "seg", "order": order, "order_z": 0, "force_separate_z": None}
        settings |= {f"resampling_fn_{kind}": "resample_data_or_seg_to_shape", f"resampling_fn_{kind}_kwargs": options}
    return settings


@torch.no_grad()
def fit_last_layer(network, scan):
    """Each voxel takes the nearest cluster of features, which is a linear rule. The darkest is the background."""
    hu = sitk.GetArrayFromImage(sitk.ReadImage(scan)).astype(np.float32)
    values = zoom(hu, 64 / np.array(hu.shape), order=1).clip(-1000, 1500) / INTENSITIES["std"]
    last, seen = network.decoder.seg_layers[-1], []
    last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0].flatten(1).T.numpy()))
    network(torch.from_numpy(values)[None, None])
    clusters = KMeans(OUTPUTS, random_state=0).fit(seen[0][::7])
    brightness = [values.ravel()[::7][clusters.labels_ == cluster].mean() for cluster in range(OUTPUTS)]
    centres = torch.from_numpy(clusters.cluster_centers_[np.argsort(brightness)])
    weights, biases = centres, -centres.square().sum(1) / 2
    last.weight.copy_((weights - weights.mean(0)).reshape(last.weight.shape))  # logits around zero, as trained ones are
    last.bias.copy_(biases - biases.mean())


def main(scan, results, size):
    settings = configuration(*SIZES[size])
    torch.manual_seed(0)
    network = get_network_from_plans(*settings["architecture"].values(), 1, OUTPUTS, deep_supervision=False)
    for layer in network.decoder.transpconvs:
        torch.nn.init.normal_(layer.bias, std=0.1)  # a trained one is not zero, and a zero would be left out
    fit_last_layer(network.eval(), scan)
    folder = Path(results, "Dataset001_head", "nnUNetTrainer__nnUNetPlans__3d_fullres")
    (folder / "fold_0").mkdir(parents=True)
    facts = {"trainer_name": "nnUNetTrainer", "init_args": {"configuration": "3d_fullres"}}
    torch.save(facts | {"network_weights": network.state_dict()}, folder / "fold_0" / "checkpoint_final.pth")
    plans = {
        "image_reader_writer": "SimpleITKIO",
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "configurations": {"3d_fullres": settings},
        "foreground_intensity_properties_per_channel": {"0": INTENSITIES},
    }
    labels = {"background": 0} | {f"cluster_{number}": number for number in range(1, OUTPUTS)}
    dataset = {"channel_names": {"0": "CT"}, "labels": labels, "file_ending": ".nii.gz"}
    for name, content in (("plans", plans), ("dataset", dataset)):
        (folder / f"{name}.json").write_text(json.dumps(content))


if __name__ == "__main__":
    main(*sys.argv[1:])
