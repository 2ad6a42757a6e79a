"""Settling the orientation of a model whose plans do not."""

from dataclasses import replace
from pathlib import Path

from neckline.io.ct import read_ct
from neckline.models.imported import Handling, read_imported
from neckline.models.listed import read_listed
from neckline.models.listing import states_orientation
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress


def is_guessed(folder: Path, listing: Path | None) -> bool:
    """Of a model just converted. Only plans that reorient give another orientation than the default."""
    is_default = read_imported(folder).description.handling.orientation == Handling.orientation
    return is_default and not (listing and states_orientation(listing))


def set_orientation(folder: Path, orientation: str) -> None:
    own = read_imported(folder).description
    replace(own, handling=replace(own.handling, orientation=orientation)).write(folder)


def tried_orientation(folder: Path, stored: str | None, progress: Progress) -> tuple[str, Finding]:
    """The orientation that does best on the demo patient, starting from the model's own."""
    # Imported late: nothing else under `models` runs a network.
    from neckline.segment.orienting import find_orientation
    from neckline.workflows.demo import DEMO_PATIENT

    found = find_orientation(read_ct(DEMO_PATIENT).scan, read_listed(folder), progress)
    fed = f"It is fed in the orientation {found.orientation}"
    if found.is_told:
        message = f"{fed}, in which it passes the check on the demo patient."
        return found.orientation, Finding(Severity.NOTE, "orientation-found", message)
    is_from_files = found.orientation == stored
    fed += ", as its validation files are stored." if is_from_files else ", which is a guess: --orientation sets it."
    if found.faults:
        message = (
            f"It fails the check on the demo patient whichever way round ({found.faults[0]}), so it may be withheld on "
            f"your scans. Check its labels' names, and that it was trained to the end on neck CTs in HU. {fed}"
        )
        return found.orientation, Finding(Severity.PROBLEM, "model-withheld", message)
    message = f"The demo patient cannot tell which way round it wants its images. {fed}"
    return found.orientation, Finding(Severity.NOTE if is_from_files else Severity.CHECK, "orientation-untold", message)
