"""The work itself: the workflows of the command line. This runs in the worker."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from neckline.anatomy.names import NameMatcher
from neckline.io.proposals import PROPOSALS
from neckline.models.bundle import BUILT_IN
from neckline.node.case import Case, in_own_words
from neckline.node.config import Config
from neckline.node.holding import default_models
from neckline.node.learned import Learned
from neckline.outcome.errors import RefusedError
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
    from neckline.workflows.targets import Request
    from neckline.workflows.targets_by_models import ByModels

    matcher = NameMatcher(config.aliases)
    for kept in (_with_models, _with_template):  # a worker may have served another node
        kept.cache_clear()
    _settings(config, None).loaded  # noqa: B018
    for rule in config.rules:
        try:
            _settings(config, rule.template).loaded  # noqa: B018
            sites = read_protocol(rule.protocol).sites if rule.protocol else ()
            if sites and rule.site:
                chosen_site(rule.site, sites)
            if rule.target_models:
                _settings(config, rule.template, is_learned=True).loaded  # noqa: B018
                site = rule.site or next(iter(Learned.of(rule).sites), None)
                ByModels(Request(site=site, models=rule.target_models), matcher)
        except RefusedError as error:
            raise RefusedError(f"The rule '{rule.name}' cannot be used. {in_own_words(str(error))}") from error


def contour(task: Task) -> Sequence[Finding]:
    from neckline.workflows.contour import contour as run

    return run(task.ct, task.out, _settings(task.config, task.template)).findings


def targets(task: Task) -> Sequence[Finding]:
    from neckline.workflows.targets import Request
    from neckline.workflows.targets import targets as run

    assert task.structures is not None and task.case is not None
    settings = _settings(task.config, task.template, is_learned=bool(task.case.models))
    return run(task.ct, task.structures, task.out, Request(**asdict(task.case)), settings).findings


def _settings(config: Config, template: Path | None, *, is_learned: bool = False) -> "Settings":
    """As on the command line, a learned target takes no installed model unless that is named."""
    models = config.models or ((BUILT_IN.name,) if is_learned else default_models(config.storage))
    settings = _with_models(models, not config.models, config.keyhole, config.aliases, config.storage)
    return _with_template(settings, template)


@cache
def _with_models(
    models: tuple[str, ...], by_rank: bool, keyhole: bool, aliases: Path | None, storage: Path
) -> "Settings":
    from neckline.workflows.contour import Settings

    return Settings(models, keyhole=keyhole, aliases=aliases, proposals=storage / PROPOSALS, by_rank=by_rank)


@cache
def _with_template(settings: "Settings", template: Path | None) -> "Settings":
    return settings.changed(template=template)


@dataclass(frozen=True)
class Passes:
    """Functions at the top level of a module, since they are called in another process."""

    prepare: Callable[[Config], None] = prepare
    contour: Callable[[Task], Sequence[Finding]] = contour  # writes rtstruct.dcm into the task's folder
    targets: Callable[[Task], Sequence[Finding]] = targets  # likewise
    approved: Callable[[Task], object] | None = None  # what it writes is kept, and not sent
