"""What a user asks of `targets`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.outcome.errors import RefusedError
from neckline.targets.staging import Staging, invaded_names, n_category, t_category, yes_no_unknown
from neckline.workflows.targets_export import Extras


@dataclass(frozen=True)
class Request:
    """The case, as a physician would type it, with either a protocol or learned models."""

    protocol: str | Path | None = None
    t_category: str | int | None = None
    site: str | None = None
    n_category: str | int | None = None
    ene: str | bool | None = None
    invaded: Sequence[str] = ()
    postoperative: bool = False
    gtvp: Sequence[str] = ()
    gtvn: Sequence[str] = ()
    small_nodes: Sequence[str] = ()
    audit: Sequence[str] = ()  # NAME, or NAME=high, small, mid or low
    versus: str | Path | None = None  # a second protocol
    extras: Extras = field(default_factory=Extras)
    models: Sequence[str | Path] = ()  # folders from `train_target`, one for each dose level

    def staging(self, site: str, places: Sequence[str], matcher: NameMatcher) -> Staging:
        """A model needs no T category."""
        if self.postoperative:
            raise RefusedError(
                "The rules hold for an untreated neck only. Targets after surgery must be drawn by hand."
            )
        ene, invaded = yes_no_unknown(self.ene, "--ene"), invaded_names(self.invaded, places, matcher)
        t = None if self.models and self.t_category is None else t_category(self.t_category)
        return Staging(site, t, n_category(self.n_category), ene, invaded)
