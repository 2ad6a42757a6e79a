"""The choices of a recipe, from patches to the bundle and its use."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from training_phantoms import GRID, phantom, structures

from neckline.geometry import Grid
from neckline.geometry.resample import resampled
from neckline.models.bundle import BUILT_IN, read_bundle
from neckline.models.runtime import Network
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import silent
from neckline.segment.locate import find_neck
from neckline.segment.organs import find_organs
from neckline.segment.predict import majority, predict
from neckline.train import loop, watch
from neckline.train.loss import partial_loss
from neckline.train.organs import trained, write_bundle
from neckline.train.packing import packed, reduced
from neckline.train.patches import Patches
from neckline.train.recipe import Recipe, StageRecipe, read_recipe
from neckline.train.start import started

STAGE = StageRecipe((4, 4, 4), (16, 16, 16), (8, 16), batch=2, steps=2, learning_rate=0.02)
GLANDS = ["Parotid_L", "Parotid_R"]
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def pack_of(stage=STAGE, **settings):
    recipe = Recipe((stage,), **settings)
    cases = [reduced(scan, structures(masks), recipe) for scan, masks in map(phantom, range(3))]
    pack = packed(cases, GLANDS, recipe)
    return replace(pack, cases=tuple(replace(case, fold=at - 1) for at, case in enumerate(pack.cases)))


def bundle_of(pack, results, folder, **options):
    folder.mkdir()
    write_bundle(folder, "model", pack, results, **options)
    return read_bundle(folder)


@pytest.mark.parametrize("cross_entropy", [True, False])
def test_the_loss_and_its_gradient_are_those_of_the_formula(cross_entropy):
    torch.manual_seed(0)
    logits, axes = (3 * torch.randn(2, 3, 5, 6)).requires_grad_(), (0, 2, 3)
    known = torch.rand(logits.shape) > 0.3
    truth, predicted = (
        torch.rand(logits.shape) * known * torch.tensor([1, 0, 1])[:, None, None],
        logits.sigmoid() * known,
    )
    dice = 2 * (predicted * truth).sum(axes) / ((predicted + truth).sum(axes) + 1)
    errors = F.binary_cross_entropy_with_logits(logits, truth, known.float(), reduction="none").sum(axes)
    expected = ((1 - dice) * (truth.sum(axes) > 0) + cross_entropy * 10 * errors / known.sum(axes)).mean()
    found = partial_loss(logits, truth, known, cross_entropy)
    assert torch.allclose(found, expected, atol=1e-3)
    assert torch.allclose(*(torch.autograd.grad(2 * loss, logits)[0] for loss in (found, expected)), atol=1e-6)


@pytest.mark.parametrize(("design", "batch", "steps"), [("3d", 2, 150), ("axial", 6, 150), ("three-view", 6, 100)])
def test_each_of_the_papers_designs_draws_both_glands_on_a_whole_scan(tmp_path, design, batch, steps):
    paper = read_recipe("haensch-2019")
    small = {"spacing_mm": (4, 4, 4), "patch": (16, 24, 24), "widths": (8, 16), "learning_rate": 0.02}
    stage = replace(paper.stages[0], design=design, batch=batch, steps=steps, **small)
    pack = replace(pack_of(), recipe=replace(paper, stages=(stage,)))
    bundle = bundle_of(pack, trained(pack, tmp_path / "work", None, False, silent), tmp_path / "model")
    scan, truth = phantom(99)
    assert bundle.description.format == 2
    for organ in find_organs(scan, scan, bundle, find_neck(scan, bundle), GLANDS):
        ours, mask = organ.structure.mask_in(GRID.whole), truth[organ.name]
        assert 2 * (ours & mask).sum() / (ours.sum() + mask.sum()) > 0.75, organ.name


def test_the_majority_is_two_of_three_binary_votes():
    votes = np.random.default_rng(0).random((3, 2, 9, 9))
    assert ((majority(list(votes.copy())) > 0.5) == ((votes > 0.5).sum(axis=0) >= 2)).all()


def test_region_sampling_learns_nothing_far_from_the_organ():
    stage = replace(STAGE, patch=(24, 32, 40), batch=6, sampling="region", region_mm=8, augment="none", organ_share=1)
    batch = Patches(pack_of(stage, one_sided=True), stage, CPU).batch(np.random.default_rng(0))
    assert batch.truth.shape[1] == 1
    for truth, known in zip(batch.truth[:, 0], batch.known[:, 0], strict=True):
        organ, region = truth.nonzero(), known.nonzero()
        assert (organ.amin(0) - region.amin(0)).tolist() == (region.amax(0) - organ.amax(0)).tolist() == [2, 2, 2]


def test_lanczos_keeps_detail_that_linear_interpolation_fades():
    source, target = Grid.axial((40, 2, 2), (3, 1, 1), (0, 0, 0)), Grid.axial((30, 2, 2), (2, 1, 1), (0, 0, 30))
    wave = np.sin(np.arange(40) * 3 / 2.5)[:, None, None] * np.ones(source.shape)
    errors = [
        np.abs(
            resampled(wave, source, target, 0, interpolation=kind)[:, 0, 0] - np.sin(np.arange(30, 90, 2) / 2.5)
        ).max()
        for kind in ("lanczos", "linear")
    ]
    assert errors[0] < 0.03 < 0.1 < errors[1]


def test_folds_leave_their_cases_out_and_are_averaged(tmp_path, monkeypatch):
    pack, seen, activities = pack_of(folds=2), [], []
    monkeypatch.setattr(loop, "Patches", lambda pack, *rest: seen.append(pack.cases) or Patches(pack, *rest))
    results = trained(pack, tmp_path / "work", None, False, lambda activity, _: activities.append(activity))
    assert [[case.fold for case in cases] for cases in seen] == [[-1, 1], [-1, 0]]
    assert activities[-1].startswith("Fold 2 of 2, stage 1 of 1: step 1, loss ") and activities[-1].endswith(" s left")
    scan = phantom(9)[0]
    both, first, second = (
        predict(scan, GRID.bounds_mm(), bundle_of(pack, results, tmp_path / str(fold), only_fold=fold), 0).probabilities
        for fold in (None, 0, 1)
    )
    assert np.allclose(both, (first + second) / 2, atol=1e-6) and not np.allclose(first, second)


def test_a_model_that_uses_nothing_new_is_written_as_format_1(tmp_path):
    read_bundle().description.write(tmp_path)
    assert (tmp_path / "model.json").read_text() == (BUILT_IN / "model.json").read_text()


def test_the_time_is_shared_over_views_and_folds(tmp_path):
    pack = pack_of(replace(STAGE, design="three-view", steps=10**6), folds=2)
    efforts = [effort for _, effort in trained(pack, tmp_path / "work", 4 / 60, False, silent)]
    assert len(efforts) == 6 and sum(effort.seconds for effort in efforts) < 4
    assert all(effort.history[-1][1] == effort.steps for effort in efforts)


def test_a_run_begun_before_the_newer_settings_resumes_with_its_curve(tmp_path, monkeypatch):
    def stop(activity, share):
        if share >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    pack = pack_of(replace(STAGE, steps=4))
    with pytest.raises(KeyboardInterrupt):
        trained(pack, tmp_path, None, False, stop)
    earlier = {"stages": [dict(list(asdict(pack.recipe.stages[0]).items())[:11])], "structures": [], "seed": 0}
    (tmp_path / "training.json").write_text(json.dumps({"data_sha256": pack.data_sha256(), "recipe": earlier}))
    assert [point[1] for point in trained(pack, tmp_path, None, False, silent)[0][1].history] == [1, 2, 3, 4]


def test_labels_that_are_unrelated_to_the_image_stop_training(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "_LEAST_STEPS", 100)
    pack, random = pack_of(replace(STAGE, steps=400, design="axial", augment="none")), np.random.default_rng(0)
    specks = [(random.random((2, *case.codes.shape)) < 0.05) & (case.codes > 0) for case in pack.cases]
    cases = [
        replace(c, bits=np.packbits(s, axis=0, bitorder="little")) for c, s in zip(pack.cases, specks, strict=True)
    ]
    with pytest.raises(RefusedError, match="no better than by guessing"):
        trained(replace(pack, cases=tuple(cases)), tmp_path / "unrelated", None, False, silent)
    assert trained(pack, tmp_path / "sound", None, False, silent)


@pytest.mark.parametrize("stage", [0, 1])
def test_a_network_started_from_the_built_in_model_predicts_as_it_does(stage):
    recipe, bundle = replace(read_recipe("standard"), start_from="built-in"), read_bundle()
    network = started(recipe, recipe.parts[stage], ["Lips", "Parotid_R", "Brainstem"]).eval()
    hu = phantom(0)[0].hu[:16, :, :32].astype(np.float32)
    theirs = Network(bundle.networks[f"stage-{stage + 1}.onnx"], hu.shape)(hu)[0]
    ours = network(torch.from_numpy(hu)[None, None])[0].detach().numpy()
    rows = [bundle.description.names.index(name) for name in ("Parotid_R", "Brainstem")]
    assert np.allclose(ours[1:], theirs[rows], rtol=0.05, atol=0.3)  # bfloat16, where the processor has it


def test_a_trained_model_can_be_started_from_but_only_with_its_own_stages(tmp_path):
    stage = replace(STAGE, design="axial", blocks="plain")
    pack = pack_of(stage)
    bundle_of(pack, trained(pack, tmp_path / "first", None, False, silent), tmp_path / "model")
    assert trained(pack_of(stage, start_from=str(tmp_path / "model")), tmp_path / "second", None, False, silent)
    with pytest.raises(RefusedError, match=r"widths = \[16, 32, 64, 128, 192\] and flat_levels = 1"):
        trained(pack_of(start_from="built-in"), tmp_path / "third", None, False, silent)
    with pytest.raises(RefusedError, match="not a whole model"):
        trained(pack_of(start_from=str(tmp_path / "first")), tmp_path / "third", None, False, silent)
