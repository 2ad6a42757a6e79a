"""Filling a page's template. Every value is escaped, and a page loads nothing from outside itself."""

from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, StrictUndefined

from neckline import __version__

_OURS = FileSystemLoader(Path(__file__).parent / "templates")
_TEMPLATES = Environment(
    loader=_OURS,
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def templates_with(folder: Path) -> Environment:
    """Further templates, which may use ours."""
    return _TEMPLATES.overlay(loader=ChoiceLoader([FileSystemLoader(folder), _OURS]))


def write_page(path: Path, template: str, **values: Any) -> None:
    path.write_text(_TEMPLATES.get_template(template).render(version=__version__, **values), encoding="utf-8")
