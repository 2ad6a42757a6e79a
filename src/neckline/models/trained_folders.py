"""Finding a trained nnU-Net in what a user gives, and what its folder tells beside plans and weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from neckline.geometry.upright import Upright
from neckline.io.volumes import read_volume
from neckline.models.imported import DIRECTIONS
from neckline.models.unpacking import FINAL_WEIGHTS, PLANS, trained_in, unpack
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

_DEPTHS = range(5)  # version 1 keeps its plans four folders down
_HEADERS_READ = 5


def located(given: Path) -> Path:
    """A zip, or the one folder at or under `given` that has plans."""
    if not given.exists():
        raise RefusedError(f"There is no folder or zip '{given.name}'. Check the path.")
    if given.suffix.casefold() == ".zip" and given.is_file():
        return given
    for depth in _DEPTHS:
        if found := sorted({path.parent for name in PLANS for path in given.glob("*/" * depth + name)}):
            _check_one(given, [path.relative_to(given).as_posix() for path in found], "Give one")
            return found[0]
    above = next((each for each in given.resolve().parents[:2] if any((each / name).is_file() for name in PLANS)), None)
    if above:
        raise RefusedError(f"Give the model's whole folder, '{above.name}'. --fold chooses among its folds.")
    raise RefusedError(
        f"'{given.name}' holds neither {' nor '.join(PLANS)}. Give a trained model from nnUNet_results, or its zip."
    )


def unzipped(source: Path, into: Path) -> Path:
    """A folder stays as it is."""
    if source.is_dir():
        return source
    if not (found := trained_in(source)):
        raise RefusedError(f"{source.name} holds no trained nnU-Net. Give a zip that nnU-Net exported.")
    _check_one(source, list(found), "Unzip it, and give one")
    ((folder, folds),) = found.items()
    into.mkdir()
    return unpack([source], [folder], folds, into)[0]


def unfinished_folds(folders: Sequence[Path]) -> Iterator[Finding]:
    paths = [path for folder in folders for path in sorted(folder.glob("fold_*")) if path.is_dir()]
    if names := [path.name for path in paths if not any((path / name).exists() for name in FINAL_WEIGHTS)]:
        message = f"Left out, since their training has not finished: {', '.join(dict.fromkeys(names))}."
        yield Finding(Severity.CHECK, "fold-unfinished", message)


def stored_orientation(folder: Path) -> str | None:
    """nnU-Net keeps its predictions of the validation cases, with the headers of the training files."""
    paths = sorted(path for ending in ("nii", "nii.gz", "nrrd") for path in folder.glob(f"*/validation*/*.{ending}"))
    found: Counter[str] = Counter()
    for path in paths[:_HEADERS_READ]:
        with suppress(RefusedError):
            turn = Upright.of(read_volume(path, "It").grid)
            found["".join(DIRECTIONS[turn.axes.index(axis)][axis in turn.flipped] for axis in range(3))] += 1
    return max(found, key=found.__getitem__, default=None)


def _check_one(given: Path, names: list[str], remedy: str) -> None:
    if len(names) > 1:
        raise RefusedError(
            f"'{given.name}' holds {len(names)} models: {', '.join(names[:6])}. {remedy}, or several to average them."
        )
