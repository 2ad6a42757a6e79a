"""The work itself: the workflows of the command line. This runs in the worker."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from neckline.anatomy.names import NameMatcher
from neckline.io.proposals import PROPOSALS
from neckline.node.case import Case
from neckline.node.config import Config
from neckline.outcome.findings import Finding
from neckline.targets.protocol_files import read_protocol
from neckline.targets.staging import chosen_site

if TYPE_CHECKING:
    from neckline.workflows.contour import Settings


@dataclass(frozen=True)
class Task:
    config: Config
    template: Path | None
    ct: Path
    out: Path  # an empty folder
    structures: Path | None = None
    case: Case | None = None
    proposals: tuple[Path, ...] = ()  # for an approved structure set: the results that were sent, the oldest first


def prepare(config: Config) -> None:
    """Load the models, and refuse now what would fail every job later."""
    import_module("neckline.workflows.targets")
    NameMatcher(config.aliases)
    for rule in config.rules:
        _settings(config.models, rule.template, config.keyhole, config.aliases).loaded  # noqa: B018
        sites = read_protocol(rule.protocol).sites if rule.protocol else ()
        if sites and rule.site:
            chosen_site(rule.site, sites)


def contour(task: Task) -> Sequence[Finding]:
    from neckline.workflows.contour import contour as run

    return run(task.ct, task.out, _settings_for(task)).findings


def targets(task: Task) -> Sequence[Finding]:
    from neckline.workflows.targets import Request
    from neckline.workflows.targets import targets as run

    assert task.structures is not None and task.case is not None
    settings = replace(_settings_for(task), proposals=task.config.storage / PROPOSALS)
    return run(task.ct, task.structures, task.out, Request(**asdict(task.case)), settings).findings


def _settings_for(task: Task) -> "Settings":
    return _settings(task.config.models, task.template, task.config.keyhole, task.config.aliases)


@cache
def _settings(models: tuple[Path, ...], template: Path | None, keyhole: bool, aliases: Path | None) -> "Settings":
    from neckline.workflows.contour import Settings

    return Settings(models, template, keyhole=keyhole, aliases=aliases)


@dataclass(frozen=True)
class Passes:
    """Functions at the top level of a module, since they are called in another process."""

    prepare: Callable[[Config], None] = prepare
    contour: Callable[[Task], Sequence[Finding]] = contour  # writes rtstruct.dcm into the task's folder
    targets: Callable[[Task], Sequence[Finding]] = targets  # likewise
    approved: Callable[[Task], object] | None = None  # what it writes is kept, and not sent
