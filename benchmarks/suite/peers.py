"""The peers' side of each job in `functions.py`. Each prepares its input and returns the work to time.

It runs in the peers' Python, and takes only the geometry types from neckline. A peer imports only what it needs.
"""

import io

import numpy as np

from suite.sizes import MARGINS_MM, RESAMPLED_MM


def whole(*structures):
    mask = np.zeros(structures[0].grid.shape, bool)
    for structure in structures:
        mask[structure.box] |= structure.mask
    return mask


def as_image(structures):
    return _image(whole(*structures).view(np.uint8), structures[0].grid)


def margins_by_simpleitk(images, margins_mm):
    import SimpleITK as sitk  # noqa: N813

    maps = [sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True) for image in images]
    return [(maps[0] <= margin_mm) | (maps[1] <= margin_mm) for margin_mm in margins_mm]


def by_surface_distance(masks, grid):
    import surface_distance

    found = surface_distance.compute_surface_distances(*masks, grid.spacing_mm)
    surface_distance.compute_robust_hausdorff(found, 95)
    surface_distance.compute_surface_dice_at_tolerance(found, 2)


def read_ct(inputs, out):
    import SimpleITK as sitk  # noqa: N813

    return lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(inputs.folder / "ct")))


def read_structures(inputs, out):
    import pydicom
    from rt_utils import RTStruct, image_helper

    series = image_helper.load_sorted_image_series(str(inputs.folder / "ct"))

    def work():
        rtstruct = RTStruct(series, pydicom.dcmread(inputs.folder / "clinical.dcm"))
        for name in rtstruct.get_roi_names():
            rtstruct.get_roi_mask_by_name(name)

    return work


def write_structures(inputs, out):
    from rt_utils import RTStruct, ds_helper, image_helper

    series, structures = image_helper.load_sorted_image_series(str(inputs.folder / "ct")), inputs.kept("clinical")

    def work():
        rtstruct = RTStruct(series, ds_helper.create_rtstruct_dataset(series))
        for structure in structures:
            rtstruct.add_roi(whole(structure).transpose(1, 2, 0), name=structure.name)
        rtstruct.save(str(out / "peer.dcm"))

    return work


def metrics(inputs, out):
    """It crops to the organs itself, but takes arrays of the whole scan."""
    import surface_distance  # noqa: F401

    pairs = list(zip(inputs.kept("clinical"), inputs.kept("test"), strict=True))
    return lambda: [by_surface_distance(list(map(whole, pair)), pair[0].grid) for pair in pairs]


def margins(inputs, out):
    gtvs = inputs.kept("tumour")
    images = [as_image(part) for part in gtvs]
    return lambda: margins_by_simpleitk(images, MARGINS_MM)


def resampling(inputs, out):
    import SimpleITK as sitk  # noqa: N813

    grid, image = inputs.scan.grid, _image(inputs.scan.hu, inputs.scan.grid)
    size = np.ceil((np.array(grid.shape) - 1) * grid.spacing_mm / RESAMPLED_MM + 1).astype(int)[::-1].tolist()
    return lambda: sitk.Resample(image, size, outputSpacing=RESAMPLED_MM, outputPixelType=sitk.sitkFloat32)


def pictures(inputs, out):
    """Three planes of each structure, cut to it, with its outline."""
    from matplotlib.figure import Figure

    hu, structures = inputs.scan.hu, inputs.kept("clinical")

    def work():
        for structure in structures:
            figure = Figure(figsize=(9.6, 3.2), dpi=100)
            for axis in range(3):
                axes, at = figure.add_axes((axis / 3, 0, 1 / 3, 1)), structure.mask.shape[axis] // 2
                cut = (slice(None),) * axis + (at,)
                axes.imshow(hu[structure.box][cut], cmap="gray", vmin=-180, vmax=260)
                axes.contour(np.pad(structure.mask[cut], 1), [0.5])
                axes.set_axis_off()
            figure.savefig(io.BytesIO(), format="jpeg")

    return work


def _image(values, grid):
    import SimpleITK as sitk  # noqa: N813

    image = sitk.GetImageFromArray(values)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    return image
