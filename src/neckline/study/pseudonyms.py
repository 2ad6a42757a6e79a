"""Keeping patients' names out of what is passed around."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from neckline.io.guards import refusing
from neckline.io.tables import Table, write_csv
from neckline.outcome.reading import plain_path
from neckline.outcome.whole import replacing
from neckline.study.private import PRIVATE, private_folder, read_json, write_json

KEY_FILE = "patients.csv"
_STORE = "pseudonyms.json"


def pseudonyms(out: Path, names: Iterable[str]) -> dict[str, str]:
    """By folder name. Those of earlier runs stand, also for patients who have left, so none is ever reused."""
    stored = read_json(out / PRIVATE / _STORE)
    with refusing(f"{_STORE} in the study's {PRIVATE} folder is damaged. Restore it, or use a new folder."):
        known = {} if stored is None else {name: plain_path(own) for name, own in stored["pseudonyms"].items()}
    for name in names:
        known.setdefault(name, f"P{len(known) + 1:03}")
    return known


def write_pseudonyms(out: Path, known: Mapping[str, str]) -> None:
    store = private_folder(out) / _STORE
    if read_json(store) != {"pseudonyms": known} or not store.with_name(KEY_FILE).exists():
        rows = [{"patient": pseudonym, "folder": name} for name, pseudonym in known.items()]
        with replacing(store.with_name(KEY_FILE)) as beside:
            write_csv(beside, Table(["patient", "folder"], rows))
        write_json(store, {"pseudonyms": known})
