"""What a rule's target models draw, and what they need to know of a case."""

from dataclasses import dataclass

from neckline.node.rules import Rule
from neckline.outcome.errors import RefusedError
from neckline.targets.learned.model import Description, read_target_model
from neckline.targets.staging import chosen_site


@dataclass(frozen=True)
class Learned:
    models: tuple[Description, ...]

    @classmethod
    def of(cls, *rules: Rule) -> "Learned":
        return cls(tuple(read_target_model(folder).description for rule in rules for folder in rule.target_models))

    @property
    def title(self) -> str:
        return ", ".join(model.name for model in self.models)

    @property
    def sites(self) -> tuple[str, ...]:
        """Those that every model knows. A model that was trained without a site takes any."""
        known = [model.sites for model in self.models if model.sites]
        shared = tuple(site for site in (known[0] if known else ()) if all(site in each for each in known))
        if known and not shared:
            raise RefusedError(f"The target models {self.title} share no site. Give each its own rule.")
        return shared

    def site(self, stated: str | None) -> str | None:
        return chosen_site(stated, self.sites, f"The target model {self.title}") if self.sites else None
