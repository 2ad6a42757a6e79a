"""The seven guarantees over random tumours, and that the checks trip on a damaged target."""

import os
from dataclasses import replace

import numpy as np
import pytest
from target_phantoms import NODES, PRIMARIES, ball, built, case, changed, estimated, neck, protocol, stored_as, whole
from target_phantoms import without as lacking

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Scan, Structure
from neckline.geometry.boxes import shifted
from neckline.geometry.regrid import moved
from neckline.targets.cropping import Cropping
from neckline.targets.engine import build
from neckline.targets.guarantees import GUARANTEES, breaches
from neckline.targets.protocol_files import shipped_protocols

SPACINGS = [(5, 2, 2), (1, 5, 5), (3.27, 3, 3), (5, 1, 4), (2.5, 4, 3)]
CASES = [
    (name, 5 * run + at)
    for run in range(int(os.environ.get("TARGET_RUNS", 2)))
    for at, name in enumerate(shipped_protocols())
]
INVADED = ["Clivus", "VBs", "Bone_Mandible", "Fossa_Pteryg_L", "Fossa_Pteryg_R", "Sinus_Cavern_R", "Sinus_Sphenoid"]


class Draw:
    """A random patient, whose disease can be made worse."""

    def __init__(self, name, seed, **how):
        self.name, self.random = name, np.random.default_rng(seed)
        random = self.random
        self.patient = neck(SPACINGS[(seed + seed // 5) % 5], **how)
        self.patient = estimated(self.patient, *random.choice(sorted(self.patient[1].keys() - {"Body"}), 12))
        self.site = str(random.choice(protocol(name).sites))
        self.primary = self._lesion(PRIMARIES[self.site], 16)
        self.nodes = [self._lesion(NODES[level], 10) for level in random.choice(list(NODES), 3, replace=False)]
        self.count, self.t = int(random.integers(3)), int(random.integers(1, 4))

    def _lesion(self, centre, most_mm):
        side = self.random.choice([1, -1])
        return (centre + self.random.uniform(-7, 7, 3)) * (side, 1, 1), self.random.uniform(5, most_mm, 3)

    def case(self, grown_mm=0, more_nodes=0, higher_t=0, **staging):
        grid = self.patient[0].grid
        primary = ball("GTVp", grid, self.primary[0], self.primary[1] + grown_mm)
        drawn = enumerate(self.nodes[: self.count + more_nodes])
        nodes = [ball(f"GTVn{at}", grid, centre, radii + grown_mm) for at, (centre, radii) in drawn]
        return case(self.name, self.site, self.t + higher_t, nodes, primary=primary, patient=self.patient, **staging)


def masks(case):
    return np.array([whole(ctv) for ctv in build(case).ctvs.values()])


@pytest.mark.parametrize(("name", "seed"), CASES)
def test_1_to_5_hold_and_7_more_disease_never_gives_less(name, seed):
    draw = Draw(name, seed, **[{}, {"uneven": True}, {"tilt": 0.05}][seed % 3])
    draw.patient = lacking(draw.patient, missing := str(draw.random.choice(["LN_Neck_III_L", "Bone_Hyoid"])))
    invaded = [*draw.random.choice(INVADED, 3), *protocol(name).places]
    worse = {"grown_mm": 2, "more_nodes": 1, "higher_t": 1, "n": "3", "ene": True, "invaded": invaded}
    order, staging, before = [*draw.random.permutation(list(worse))], {}, None
    order.sort(key=lambda key: key == "n")  # a stated N needs a node
    for step in ([], order[:2], order[2:4], order[4:]):
        staging |= {key: worse[key] for key in step}
        targets = build(draw.case(**staging))
        after = np.array([whole(ctv) for ctv in targets.ctvs.values()])
        assert before is None or not (before & ~after).any(), step
        assert breaches(targets, targets.ctvs) == []
        assert not (np.any([whole(gtv) for gtv in targets.case.gtvs.all], axis=0) & ~after[0]).any()
        assert not (after[:-1] & ~after[1:]).any()
        before = after
    assert missing in {gap.name for gap in targets.gaps}


@pytest.mark.parametrize(("name", "seed"), CASES)
def test_6_mirroring_shifting_and_storage_order_change_nothing_and_7_unknown_is_not_no(name, seed):
    draw = Draw(name, seed + 1000)
    original = draw.case(more_nodes=1, ene=None, invaded=None)
    expected, grid = masks(original), original.scan.grid
    assert not (masks(draw.case(more_nodes=1)) & ~expected).any()
    assert (masks(mirrored(original))[..., ::-1] == expected).all()
    assert (masks(off_centre(original, (2, 3, 7)))[:, 2:, 3:, 7:] == expected).all()
    axes, flipped = [((0, 1, 2), (0, 2)), ((2, 1, 0), (1,)), ((1, 0, 2), (0,))][seed % 3]
    ctvs = build(stored_as(original, axes, flipped)).ctvs.values()
    assert (np.array([whole(moved(ctv, grid)) for ctv in ctvs]) == expected).all()


def mirrored(case):
    def change(structure):
        outlines = structure.outlines and tuple(ring * (-1, 1, 1) for ring in structure.outlines)
        mask = whole(structure)[:, :, ::-1]
        return Structure.from_mask(structure.name, structure.grid, mask, outlines=outlines, origin=structure.origin)

    return changed(case, Scan(case.scan.hu[:, :, ::-1], case.scan.grid), change, mirror_name)


def off_centre(case, voxels):
    """Elsewhere in a larger image, and elsewhere in the room."""
    grid, by_mm = case.scan.grid, np.array([31.7, -204.2, 811.5])
    hu = np.pad(case.scan.hu, [(count, 0) for count in voxels], constant_values=-1000)
    larger = grid.axial(hu.shape, grid.spacing_mm, grid.to_patient(np.negative(voxels)) + by_mm)

    def change(structure):
        outlines = structure.outlines and tuple(ring + by_mm for ring in structure.outlines)
        return replace(structure, grid=larger, box=shifted(structure.box, voxels), outlines=outlines)

    return changed(case, Scan(hu, larger), change)


GRID = neck()[0].grid
BY_BRAINSTEM = ball("GTVp", GRID, (0, 18, 14), 8)


def broken(targets, written=None):
    faults = breaches(targets, targets.ctvs | (written or {}))
    return {number for number, text in enumerate(GUARANTEES, start=1) if any(text in fault for fault in faults)}


def bitten(ctv, centre_mm):
    mask = whole(ctv)
    at = tuple(GRID.to_index(centre_mm).round().astype(int))
    assert mask[at]
    mask[at] = False
    return Structure.from_mask(ctv.name, GRID, mask)


@pytest.mark.parametrize(
    ("dose", "where", "numbers"),
    [
        ("high", (0, 18, 14), {1, 3, 4}),
        ("low", (0, 18, 14), {2}),
        ("mid", (43, 16, -59), {3, 4, 5}),
        ("low", (39, 9, -130), {5}),
    ],
)
def test_one_voxel_lost_from_a_written_target_trips_its_guarantee(dose, where, numbers):
    targets = built(primary=BY_BRAINSTEM, nodes=["II_L"])
    assert broken(targets) == set()
    assert numbers <= broken(targets, {dose: bitten(targets.ctvs[dose], where)})


def test_an_engine_that_crops_invaded_bone_or_by_an_estimate_is_caught_whatever_it_reports(monkeypatch):
    monkeypatch.setattr(Cropping, "excuse", lambda *_: None)
    in_bone = built(primary=ball("GTVp", GRID, (0, 13, -20), 6))
    by_estimate = built("rtog0225", primary=ball("GTVp", GRID, (0, 20, 14), 8), patient=estimated(neck(), "Brainstem"))
    for targets in (in_bone, by_estimate):
        assert 3 in broken(replace(targets, promises=(), reductions=(), steps=()))


def test_an_engine_that_forgets_a_margin_is_caught():
    wanted = case(nodes=["II_L"])
    rules = replace(wanted.protocol, margins=tuple(m for m in wanted.protocol.margins if m.mm == 3))
    assert 3 in broken(replace(build(replace(wanted, protocol=rules)), case=wanted))


def test_a_reduction_that_is_not_told_or_is_flattered_is_caught():
    targets = built(primary=BY_BRAINSTEM)
    flattered = tuple(replace(each, achieved_mm=each.asked_mm - 0.5) for each in targets.reductions)
    assert broken(replace(targets, reductions=(), promises=())) == broken(replace(targets, reductions=flattered)) == {4}


def test_missing_anatomy_that_is_not_named_is_caught():
    targets = built(patient=lacking(neck(), "Clivus"))
    assert broken(replace(targets, gaps=())) == {5}


def test_a_target_that_is_not_in_the_file_is_caught():
    targets = built()
    assert breaches(targets, {"high": targets.ctvs["high"]}) == ["CTV_Mid, CTV_Low is not in the file."]
