"""Taking from a published archive what conversion needs, and nothing else."""

import lzma
import re
import shutil
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from neckline.io.guards import MAX_FILES
from neckline.io.split_zip import open_zip
from neckline.io.zips import can_unpack, is_bomb
from neckline.models.listing import FOLD
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress, silent
from neckline.outcome.reading import is_plain_path

PLANS = "plans.json", "plans.pkl"  # of nnU-Net's versions 2 and 1
FINAL_WEIGHTS = "checkpoint_final.pth", "model_final_checkpoint.model"
_PLANS = r"plans\.json|plans\.pkl|dataset\.json"
_WEIGHTS = r"checkpoint_final\.pth|model_final_checkpoint\.model(\.pkl)?"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    OverflowError,
    struct.error,
    EOFError,
    ValueError,
    IndexError,
    RuntimeError,
)


class BadArchiveError(RefusedError):
    """Its bytes are of no use, so a download of it is not worth keeping."""


def check_space(folder: Path, needed_bytes: float) -> None:
    if (free := shutil.disk_usage(folder).free) < needed_bytes:
        raise RefusedError(
            f"This needs {needed_bytes / 1e9:.1f} GB in {folder}, but {free / 1e9:.1f} GB are free. Make room, or "
            "set NECKLINE_MODELS to a folder on another disk."
        )


def unpack(
    volumes: Sequence[Path], folders: Sequence[str], folds: Sequence[str], into: Path, progress: Progress = silent
) -> list[Path]:
    """Where each of the archive's `folders` now is. No path is made of what the archive says."""
    places = {folder: into / f"model-{number}" for number, folder in enumerate(folders, 1)}  # short, for Windows
    with _opened(volumes) as archive:
        members = _checked(archive.infolist())
        wanted = {
            place / name: member
            for folder, place in places.items()
            for name, member in _needed(members, folder, folds).items()
        }
        if is_bomb(archive, list(wanted.values())):
            raise BadArchiveError("The archive would unpack to far more than a model of its size. Do not use it.")
        check_space(into, 2 * sum(member.file_size for member in wanted.values()))  # also for the converted
        for number, (path, member) in enumerate(wanted.items()):
            progress("Unpacking", number / len(wanted))
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
    return list(places.values())


def trained_in(path: Path) -> dict[str, list[str]]:
    """The folders of a zip that have plans and final weights, each with its folds."""
    with _opened([path]) as archive:
        members = _checked(archive.infolist())
    found: dict[str, list[str]] = {}
    for each in members:
        fold, folder = each.parent.name.removeprefix("fold_"), each.parent.parent
        if each.name in FINAL_WEIGHTS and re.fullmatch(FOLD, fold) and any(folder / name in members for name in PLANS):
            found.setdefault(str(folder), []).append(fold)
    return found


@contextmanager
def _opened(volumes: Sequence[Path]) -> Iterator[zipfile.ZipFile]:
    try:
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(open_zip(volumes))
            except OSError as error:
                raise RefusedError(f"Cannot read {volumes[-1].name}: {error.strerror}. Check the path.") from error
            yield archive
    except _DAMAGE as error:
        raise BadArchiveError(f"{volumes[-1].name} is damaged, incomplete or no zip file. Fetch it again.") from error


def _checked(members: list[zipfile.ZipInfo]) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if len(members) > MAX_FILES:
        raise BadArchiveError(f"The archive holds over {MAX_FILES:,} files, so it is no model.")
    if not can_unpack(members):
        raise RefusedError("The archive is compressed in a way that cannot be read. Unpack it and import the folder.")
    found: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for member in members:
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if stat.S_ISLNK(member.external_attr >> 16) or (path.parts and not is_plain_path(str(path))):
            raise BadArchiveError("The archive holds a link, or a path that leads out of its folder. Do not use it.")
        if not member.is_dir() and "__MACOSX" not in path.parts and found.setdefault(path, member) is not member:
            raise BadArchiveError("The archive holds two files of one name. Do not use it.")
    return found


def _needed(
    members: dict[PurePosixPath, zipfile.ZipInfo], folder: str, folds: Sequence[str]
) -> dict[str, zipfile.ZipInfo]:
    """By their paths within the folder, which may lie at any depth."""
    within = "".join(f"{re.escape(part)}/" for part in PurePosixPath(folder).parts)
    pattern = rf"(.*/)?{within}({_PLANS}|(?:fold_)?(?:{'|'.join(folds)})/(?:{_WEIGHTS}))"
    found = [(match, member) for path, member in members.items() if (match := re.fullmatch(pattern, str(path)))]
    if len({match[1] for match, _ in found}) != 1:
        there = sorted({str(path.parent) for path in members if path.stem == "plans"})
        raise RefusedError(
            f"The archive does not hold the folder {folder} exactly once. It has plans in: "
            f"{', '.join(there[:6]) or 'no folder'}. Check that it is the listing's file."
        )
    return {match[2]: member for match, member in found}
