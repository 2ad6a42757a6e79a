"""Structure names as files and DICOM can hold them, with the mark of an estimate."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from neckline.geometry import Origin, Structure
from neckline.io.guards import MAX_NAME_LENGTH
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

_LONG_STRING_BYTES = 64
_FILE_NAME_BYTES = 240
_NO_ROOM = (15, 16)  # lengths that fit TG-263's 16 characters, but not with two more
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"/\\|?*%]|^[. ]|[. ]$|\.(?=seg$)'
    # The first letter of Windows' devices, and of the files in a case that are not masks.
    r"|^(?=(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d¹²³]) *(?:\.|$)|ct$|dose$).",
    re.IGNORECASE,
)


def marked_name(structure: Structure) -> str:
    return _marked(structure.name, structure.origin)


def unmarked(name: str, origin: Origin) -> tuple[str, Origin]:
    """The name without the mark of an estimate, and `origin` unless that mark overrules it."""
    if len(name) > MAX_NAME_LENGTH:
        raise RefusedError(f"A structure's name has over {MAX_NAME_LENGTH:,} characters. Shorten it.")
    if name.endswith("^e") and len(name) > 2:
        return name[:-2], Origin.ESTIMATED
    if name.endswith("^") and len(name) - 1 in _NO_ROOM:
        return name[:-1], Origin.ESTIMATED
    return name, origin


def dicom_names(structures: Iterable[Structure]) -> tuple[list[str], list[Finding]]:
    """Valid as long strings and unique ignoring case, since planning systems merge or refuse clashing names."""
    structures = list(structures)
    wanted = {marked_name(structure).casefold() for structure in structures}
    names: list[str] = []
    findings, taken, copies = [], set(), dict[str, int]()
    for structure in structures:
        name = plain = _long_string(structure, "")
        while name.casefold() in taken or (name != plain and name.casefold() in wanted):
            copies[plain] = copies.get(plain, 1) + 1
            name = _long_string(structure, f"_{copies[plain]}")
        taken.add(name.casefold())
        if name != marked_name(structure):
            message = f"{structure.name} is written as {name}: DICOM names must be distinct, plain and short."
            findings.append(Finding(Severity.CHECK, "renamed", message, structure.name))
        names.append(name)
    return names, findings


def file_stems(structures: Iterable[Structure]) -> list[str]:
    """Safe on every system, and undone by `name_of_file`: `%2F` is a slash, and `%%2` marks a second of one name."""
    stems, uses = [], dict[str, int]()
    for structure in structures:
        stem = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", marked_name(structure)) or "Unnamed"
        if len(stem.encode()) > _FILE_NAME_BYTES:
            raise RefusedError(f"The name that begins {structure.name[:20]} is too long for a file. Shorten it.")
        key = unicodedata.normalize("NFC", stem).casefold()
        uses[key] = uses.get(key, 0) + 1
        stems.append(stem if uses[key] == 1 else f"{stem}%%{uses[key]}")
    return stems


def name_of_file(stem: str) -> str:
    stem = stem.encode(errors="replace").decode()  # bytes of another encoding, which no output could hold
    # Only ASCII is ever escaped, so other people's names such as "Iso 95%CI" stay as they are.
    return re.sub("%[0-7][0-9A-F]", lambda found: unquote(found[0]), re.sub(r"%%\d+$", "", stem))


def cut_to_bytes(name: str, size: int) -> str:
    """A DICOM string: no backslash or control character, and `size` bytes at most."""
    plain = "".join(character if character.isprintable() and character != "\\" else "_" for character in name)
    return plain.strip().encode()[:size].decode(errors="ignore").strip()


def _marked(name: str, origin: Origin) -> str:
    if origin is not Origin.ESTIMATED:
        return name
    return name + ("^" if len(name) in _NO_ROOM else "^e")


def _long_string(structure: Structure, ending: str) -> str:
    room = _LONG_STRING_BYTES - len(ending) - 2 * (structure.origin is Origin.ESTIMATED)
    return _marked((cut_to_bytes(structure.name, room) or "Unnamed") + ending, structure.origin)
