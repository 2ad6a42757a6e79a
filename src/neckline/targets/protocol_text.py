"""A protocol file's text, however an editor saved it, and the line of a place in it."""

import codecs
import re
from pathlib import Path

from neckline.outcome.settings import settings_bytes


def read_text(path: Path) -> str:
    """PowerShell's `>` writes UTF-16, and Notepad once wrote Windows-1252."""
    data = settings_bytes(path)
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r+\n?", "\n", text)


def with_lines(message: str, text: str) -> str:
    """Adds the line to each place, such as `at margins.2.mm:`."""

    def located(found: re.Match[str]) -> str:
        line = _line_of(found[1].split("."), text.split("\n"))
        return f"at {found[1]} (line {line}):" if line else found[0]

    return re.sub(r"at ([\w.-]+):", located, message)


def _line_of(place: list[str], lines: list[str]) -> int | None:
    tables = [at for at, line in enumerate(lines) if re.match(r"\s*\[+\s*[\w.-]+\s*\]+\s*(#|$)", line)]
    own = [at for at in tables if lines[at].split("#")[0].strip("[] \t") == place[0]]
    is_listed = len(place) > 1 and place[1].isdigit()
    number = int(place[1]) - 1 if is_listed else 0
    start, keys = (own[number], place[1 + is_listed :]) if number < len(own) else (-1, place)
    stop = next((at for at in tables if at > start), len(lines))
    found = (at for at in range(start + 1, stop) if keys and lines[at].split("=")[0].strip() == keys[0])
    return next(found, start) + 1 or None
