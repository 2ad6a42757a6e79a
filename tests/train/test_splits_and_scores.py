import json
from dataclasses import replace

import numpy as np
import pytest
from training_phantoms import GRID, phantom, structures

from neckline.geometry import Structure
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import Anatomy
from neckline.segment.organs import Organ, Status
from neckline.train import scoring
from neckline.train.figures import TRAINED, CurvePoint, Figures, Score
from neckline.train.learning_curve import advice
from neckline.train.pack import read_pack
from neckline.train.packing import packed, reduced
from neckline.train.recipe import Recipe, StageRecipe
from neckline.train.sources import Labelled
from neckline.train.splits import folds_of, share_of

RECIPE = Recipe((StageRecipe((4, 4, 4), (16, 16, 16), (8, 16), 2, 1),))


def pack_of(drawn):
    scan, masks = phantom(0)
    cases = [reduced(scan, structures({name: masks[name] for name in names}), RECIPE) for names in drawn]
    return packed(cases, sorted({name for names in drawn for name in names}), RECIPE)


def test_a_patient_has_one_fold_and_every_fold_trains_on_every_structure():
    cases = [(f"P{at // 2}", ["Cord", *["Larynx"] * (at < 4), *["Lens"] * (at == 19)]) for at in range(20)]
    folds = folds_of(cases, 3, seed=0)
    assert folds[::2] == folds[1::2]
    assert sorted(folds[::2]) == [-1, 0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert folds[19] == -1 and folds[0] != folds[2]
    with pytest.raises(RefusedError, match="3 folds need"):
        folds_of(cases[:4], 3, seed=0)


def test_shares_are_nested_keep_replans_together_and_have_every_structure():
    pack, patients = pack_of([["SpinalCord"]] * 15 + [["Parotid_L"]]), [f"P{at // 2}" for at in range(16)]
    (quarter, two), (half, four) = (share_of(pack, patients, share) for share in (0.25, 0.5))
    assert (two, len(quarter.cases), four, len(half.cases)) == (2, 4, 4, 8)
    assert pack.cases[-1] in quarter.cases and set(quarter.cases) < set(half.cases)


def test_an_absent_organ_is_background_and_a_partial_one_is_unknown_beyond_its_ends():
    scan, masks = phantom(0)
    whole = reduced(scan, structures(masks), RECIPE)
    odd = reduced(scan, [*structures(masks)[2:3], Structure.empty("Parotid_R", GRID)], RECIPE, ["Parotid_L"])
    case = packed([whole, odd], ["Parotid_L", "Parotid_R", "SpinalCord"], RECIPE).cases[1]
    assert (case.known[0] == case.mask(0).any(axis=(1, 2))).all()
    assert case.known[1].all() and not case.mask(1).any() and not case.known[2].any()


def test_lanczos_is_done_in_packing():
    scan, masks = phantom(0)
    finer = replace(RECIPE, stages=(replace(RECIPE.stages[0], spacing_mm=(2, 2, 2)),))
    assert reduced(scan, structures(masks), finer).spacing_mm.tolist() == [4, 4, 4]
    assert reduced(scan, structures(masks), replace(finer, interpolation="lanczos")).spacing_mm.tolist() == [2, 2, 2]


def test_folds_are_stored_and_a_pack_of_the_first_format_opens(tmp_path):
    pack, path = pack_of([["SpinalCord"]]), tmp_path / "pack.npz"
    replace(pack, cases=(replace(pack.cases[0], fold=2),)).write(path)
    assert read_pack(path).cases[0].fold == 2
    content = dict(np.load(path))
    header = json.loads(str(content["header"])) | {"format": 1}
    del header["folds"]
    np.savez(path, **content | {"header": json.dumps(header)})
    assert read_pack(path).data_sha256() == pack.data_sha256()


def test_a_partial_reference_is_scored_on_its_own_slices(monkeypatch):
    scan, masks = phantom(0)
    whole = structures(masks)[2]
    masks["Parotid_L"][14:] = False
    found = Anatomy({whole.name: Organ(whole.name, Status.CONTOURED, whole)}, [])
    monkeypatch.setattr(scoring, "segment", lambda *_: found)
    for partial, expected in ((frozenset([whole.name]), 1), (frozenset(), pytest.approx(0.62, abs=0.12))):
        case = Labelled(scan, {whole.name: structures(masks)[2]}, partial)
        assert scoring.scores("P1", case, scoring.contoured(case, None, [whole.name]))[0].dice == expected


@pytest.mark.parametrize(
    ("patients", "dice", "gain", "noise", "said"),
    [
        (20, 0.8, 0.03, 0.01, "would probably help"),
        (20, 0.8, 0.0, 0.005, "would probably not help"),
        (8, 0.8, 0.0, 0.1, "Cannot tell"),
        (5, 0.8, 0.03, 0.001, "takes 6 held-out patients"),
        (20, 0.1, 0.0, 0.001, "has not learned"),
    ],
)
def test_the_learning_curve_says_only_what_it_can_tell(patients, dice, gain, noise, said):
    fewer = [Score(f"P{at}", "Cord", dice) for at in range(patients)]
    more = [score._replace(dice=dice + gain + noise * (-1) ** at) for at, score in enumerate(fewer)]
    assert said in advice([CurvePoint(50, fewer), CurvePoint(100, more)])


def test_a_rise_after_a_fall_is_put_down_to_chance():
    points = (25, 0.85), (50, 0.82), (100, 0.85)
    curve = [CurvePoint(count, [Score(f"P{at}", "Cord", dice) for at in range(20)]) for count, dice in points]
    assert advice(curve).startswith("Cannot tell")


def test_a_structure_that_a_model_has_not_learned_is_named():
    scores = [Score("a", "Larynx", 0.1), Score("b", "Larynx", 0.5), Score("a", "Brainstem", 0.8)]
    assert [each.message for each in Figures(folds=[scores]).findings()] == [
        "The model scores a Dice under 0.4 on Larynx. Train longer or on more cases before use."
    ]
    assert Figures({TRAINED: scores[2:]}, [scores]).findings() == Figures().findings() == []
