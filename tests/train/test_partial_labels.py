from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from training_phantoms import phantom, structures

from neckline.train.labels import known_slices
from neckline.train.loss import partial_loss
from neckline.train.packing import packed, reduced
from neckline.train.patches import Patches
from neckline.train.placement import Placer
from neckline.train.recipe import Recipe, StageRecipe, read_recipe

STAGE = StageRecipe((4, 4, 4), (16, 32, 40), (8, 16), batch=24, steps=1, organ_share=1)


def pack_of(*drawn):
    """A case per argument, in which only the named structures are drawn."""
    recipe, cases = Recipe((STAGE,)), []
    for seed, names in enumerate(drawn):
        scan, masks = phantom(seed)
        cases.append(reduced(scan, structures({name: masks[name] for name in names}), recipe))
    return packed(cases, sorted({name for names in drawn for name in names}), recipe)


@pytest.mark.parametrize(
    ("drawn", "known"),
    [
        ({"Larynx": "........"}, "........"),
        ({"Larynx": "..##.#.."}, "####.###"),
        ({"Esophagus": "...##..."}, "...#####"),
        ({"SpinalCord": ".##.....", "Brainstem": ".....##."}, ".##..###"),
        ({"SpinalCord": ".##.....", "Brainstem": "........"}, ".##....."),
        ({"SpinalCord": ".##....."}, ".#######"),
    ],
)
def test_which_slices_count_from_inferior_to_superior(drawn, known):
    found = known_slices(list(drawn), np.array([[mark == "#" for mark in marks] for marks in drawn.values()]))
    assert "".join(".#"[int(flag)] for flag in found[0]) == known


def test_what_is_not_known_has_no_effect_on_the_loss():
    torch.manual_seed(0)
    logits = torch.randn(2, 3, 4, 4, 4, requires_grad=True)
    truth, known = (torch.rand(logits.shape) > 0.5).float(), torch.rand(logits.shape) > 0.5
    known[:, 0] = False
    partial_loss(logits, truth, known).backward()
    assert (logits.grad[~known] == 0).all()
    assert (logits.grad[known].sign() == 1 - 2 * truth[known]).all()


def test_mirroring_swaps_the_sides_and_what_is_known_of_them():
    pack = pack_of(["Parotid_L"], ["Parotid_L"], ["Parotid_L", "Parotid_R"])
    batch = Patches(pack, STAGE, torch.device("cpu")).batch(np.random.default_rng(0))
    columns, seen = torch.arange(STAGE.patch[2]), Counter()
    for hu, truth, known in zip(*batch, strict=True):
        bone = (hu[0] > 450) & (hu[0] < 1300) & known.any(dim=0)
        midline = columns.expand_as(bone)[bone].float().median()
        for mask, counts, sign in zip(truth, known, (1, -1), strict=True):
            if mask.sum() > 20:
                assert ((mask * columns).sum() / mask.sum() - midline) * sign > 0
                assert counts[mask > 0.5].all()
        seen[bool(known[0].any()), bool(known[1].any())] += 1
    assert seen[True, False] and seen[False, True]


def test_a_model_of_one_side_is_not_mirrored():
    batch = Patches(pack_of(["Parotid_L"]), STAGE, torch.device("cpu")).batch(np.random.default_rng(0))
    assert batch.known.flatten(1).any(dim=1).all()


def test_a_rare_organ_is_sampled_as_often_as_a_common_one():
    placer, random = (
        Placer(pack_of(["Parotid_L"], *[["SpinalCord"]] * 7), STAGE, mirror=False),
        np.random.default_rng(0),
    )
    assert np.mean([placer.place(random).case == 0 for _ in range(600)]) == pytest.approx(0.5, abs=0.07)


def test_background_comes_from_the_whole_scan():
    pack, random = pack_of(["Parotid_L"]), np.random.default_rng(0)
    placer = Placer(pack, replace(STAGE, patch=(4, 4, 4), organ_share=0), mirror=False)
    centres = np.array([placer.place(random).centre_mm for _ in range(300)])
    assert (np.ptp(centres, axis=0) > 0.7 * np.array(pack.cases[0].codes.shape) * 4).all()


@pytest.mark.parametrize("name", ["quick", "standard"])
def test_the_shipped_recipes_are_valid(name):
    assert read_recipe(name).stages
