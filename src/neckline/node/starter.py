"""A configuration to start from, and a systemd unit that runs it."""

import getpass
import sys
from pathlib import Path
from string import Template

from neckline.outcome.errors import RefusedError

_DATA = Path(__file__).parent / "data"
RESULTS = "results"


def write_starter(config: Path) -> Path:
    """Returns the path of the unit. Nothing is replaced."""
    unit = config.with_name("neckline.service")
    if taken := [path.name for path in (config, unit) if path.exists()]:
        raise RefusedError(f"{taken[0]} exists already, and is never replaced. Move it, or choose another folder.")
    words = " ".join(_quoted(word) for word in (sys.executable, "-m", "neckline", "serve", str(config.absolute())))
    service = Template((_DATA / unit.name).read_text(encoding="utf-8")).substitute(
        command=words, user=getpass.getuser()
    )
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.with_name(RESULTS).mkdir(mode=0o700, exist_ok=True)
        config.write_text((_DATA / "node.toml").read_text(encoding="utf-8"), encoding="utf-8")
        unit.write_text(service, encoding="utf-8", newline="\n")
    except OSError as error:
        raise RefusedError(f"Cannot write the files: {error.strerror}. Check the path.") from error
    return unit


def _quoted(word: str) -> str:
    """As systemd.service(5) reads a command line."""
    for special, written in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%"), ("$", "$$")):
        word = word.replace(special, written)
    return f'"{word}"'
