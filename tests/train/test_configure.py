from dataclasses import replace
from itertools import product

import pytest
from training_phantoms import phantom, structures

from neckline.train.configure import Request, configured
from neckline.train.fingerprint import Fingerprint, fingerprint
from neckline.train.hardware import Hardware
from neckline.train.recipe import read_recipe
from neckline.train.saved_recipe import recipe_of_model, write_recipe

LAPTOP, GPU = Hardware("2 CPU cores", 1e11, 8e9), Hardware("a GPU", 3e13, 8e10, is_gpu=True)
CLINIC = Fingerprint((2.5, 1.0, 1.0), (400, 280, 480), {"Parotid_L": 25, "Parotid_R": 25, "Brainstem": 24}, (-120, 150))


def last_stage(data=CLINIC, hardware=LAPTOP, **request):
    return configured(data, hardware, Request(**request))[0].stages[-1]


def test_a_few_minutes_on_a_cpu_get_one_small_network_and_a_gpu_two_stages():
    (small,), (_, large) = (
        configured(CLINIC, each, Request(4))[0].stages for each in (LAPTOP, replace(GPU, flops=3e14))
    )
    assert 240 / LAPTOP.step_seconds(small) > 1000
    assert small.spacing_mm[1] > large.spacing_mm[1] >= 1
    assert len(large.widths) > len(small.widths)


def test_coarse_scans_keep_their_spacing_and_thick_slices_are_halved_later():
    assert last_stage(replace(CLINIC, spacing_mm=(2.5, 4, 4)), GPU).spacing_mm == (2.5, 4, 4)
    assert last_stage(replace(CLINIC, spacing_mm=(5, 1, 1)), GPU).flat_levels >= 1


def test_a_small_organ_gets_finer_voxels_and_a_warning_if_that_is_not_enough():
    with_lens = replace(CLINIC, volumes_cc=CLINIC.volumes_cc | {"Lens_L": 0.2})
    recipe, reasons = configured(with_lens, LAPTOP, Request(4))
    assert recipe.stages[-1].spacing_mm[1] < last_stage(minutes=4).spacing_mm[1]
    assert any("too coarse to draw Lens_L" in reason for reason in reasons)


def test_the_network_fits_the_memory():
    small = replace(GPU, memory_bytes=4e9)
    assert small.holds(last_stage(hardware=small), 3)
    assert not small.holds(last_stage(hardware=GPU), 3)


def test_every_choice_is_a_valid_recipe():
    scans = product([(0.5, 0.5, 0.5), (10, 0.6, 0.6), (1, 5, 5)], [(20, 90, 90), (900, 400, 600)])
    for (spacing, extent), hardware, minutes in product(scans, (LAPTOP, GPU), (0.001, 5, None, 5000)):
        for design in ("3d", "axial", "three-view"):
            data = replace(CLINIC, spacing_mm=spacing, extent_mm=extent)
            assert last_stage(data, hardware, minutes=minutes, design=design).design == design


def test_starting_from_a_model_keeps_its_networks_on_smaller_batches():
    start = recipe_of_model("built-in")
    stage = last_stage(minutes=5, start=start)
    assert (stage.widths, stage.spacing_mm) == (start.stages[-1].widths, start.stages[-1].spacing_mm)
    assert LAPTOP.step_seconds(stage) < LAPTOP.step_seconds(start.stages[-1]) / 10


def test_the_window_comes_from_the_organs():
    scan, masks = phantom(0)
    data = fingerprint([(scan, structures(masks))])
    assert data.spacing_mm == pytest.approx((4, 4, 4))
    assert configured(data, LAPTOP, Request())[0].windows_hu[0] == (-110, 160)


def test_a_saved_recipe_reads_back_and_holds_no_path(tmp_path):
    recipe, reasons = configured(CLINIC, GPU, Request(folds=3))
    write_recipe(tmp_path, replace(recipe, start_from=str(tmp_path / "earlier")), reasons)
    assert read_recipe(str(tmp_path / "recipe.toml")) == replace(recipe, start_from="earlier")
