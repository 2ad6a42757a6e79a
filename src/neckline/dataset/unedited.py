"""Finding what neckline proposed for a case, in the archive or in a node's record."""

from collections.abc import Sequence
from pathlib import Path

from neckline.dataset.folder import PRIVATE
from neckline.geometry import Origin, StructureSet
from neckline.io.proposals import PROPOSALS, Proposed, record_files
from neckline.outcome.errors import RefusedError
from neckline.outcome.whole import replacing


def kept_record(out: Path) -> Path:
    return out / PRIVATE / PROPOSALS


def keep_record(given: Path, out: Path) -> None:
    """A copy, so that a later run that is not told of the record does not take the labels back into use."""
    folder = given / PROPOSALS if (given / PROPOSALS).is_dir() else given
    try:
        files = record_files(folder)
    except OSError as error:
        raise RefusedError(f"Cannot read --proposals: {error.strerror}. Check the path and its access.") from error
    if not files:
        raise RefusedError(f"--proposals holds no record. Give the folder '{PROPOSALS}' of the node's storage.")
    for file in files:
        copy = kept_record(out) / file.relative_to(folder)
        if not copy.exists() or copy.stat().st_size != file.stat().st_size:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as beside:
                beside.write_bytes(file.read_bytes())


def proposed_in(sets: Sequence[StructureSet]) -> list[Proposed]:
    """Of sets that neckline wrote. One with drawn contours may also pass on organs that a person has corrected."""
    untouched = [each for each in sets if all(structure.origin is not Origin.DRAWN for structure in each)]
    known = {name for each in untouched for name in each.names}
    return [
        Proposed.of(structure)
        for each in sets
        for structure in each
        if structure.origin is not Origin.DRAWN and (each in untouched or structure.name not in known)
    ]
