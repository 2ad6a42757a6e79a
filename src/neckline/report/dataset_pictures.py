"""Pictures of suspect labels, cropped to the structure."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.dataset.folder import PRIVATE, read_json, write_json
from neckline.dataset.labels import Label
from neckline.dataset.voxels import read_voxels
from neckline.outcome.errors import RefusedError
from neckline.report.planes import Picture, Plane, around, middle_mm, three_planes, window_for

_MARGIN_MM = 20
_COLOUR = (255, 200, 40)


def pictures_of(suspects: Sequence[Label], voxels: Mapping[str, Path], out: Path) -> list[list[Picture]]:
    """They are kept, so that a rerun need not open a scan."""
    folder, used = out / PRIVATE / "pictures", set()
    found: list[list[Picture]] = []
    for label in suspects:
        if label.contour is None or label.structure in OUTER_SURFACES:
            found.append([])
            continue
        file, number, window = voxels[label.case], label.contour.number, window_for(label.structure)
        used.add(path := folder / f"{file.stem}-{number}-{window[1]}.json")
        found.append(_kept(path) or _drawn(path, file, number, window))
    for path in set(folder.glob("*.json")) - used:
        path.unlink()
    return found


def _kept(path: Path) -> list[Picture]:
    with suppress(RefusedError, KeyError, TypeError):
        return [Picture(**{**each, "plane": Plane(**each["plane"])}) for each in read_json(path)]
    return []


def _drawn(path: Path, file: Path, number: int, window: tuple[int, int]) -> list[Picture]:
    scan, structures = read_voxels(file, {"": [number]})
    structure = replace(structures[""], colour=_COLOUR)
    bounds = around([structure], _MARGIN_MM)
    # The square around a long structure would otherwise show the profile of the face.
    near = scan.cropped(scan.grid.box_around(bounds))
    pictures = three_planes(near, [structure], middle_mm(structure), bounds, window)
    write_json(path, [asdict(picture) for picture in pictures])
    return pictures
