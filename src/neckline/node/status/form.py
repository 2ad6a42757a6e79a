"""The form for a target pass: what it offers, and the case that its answers state."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from neckline.anatomy.catalogue import catalogue, sided
from neckline.node.case import Case
from neckline.node.config import Config
from neckline.node.examining import rule_of
from neckline.node.jobs import Job
from neckline.node.learned import Learned
from neckline.node.queue import Queue
from neckline.node.rules import Rule
from neckline.node.status.patients import Drawing, drawing_of
from neckline.outcome.errors import RefusedError
from neckline.targets.learned.building import guarding_protocol
from neckline.targets.protocol import Protocol
from neckline.targets.protocol_files import read_protocol, shipped_protocols
from neckline.targets.staging import NO_INVASION, chosen_site, n_category, t_category

Answers = Mapping[str, Sequence[str]]
CHOICES = {
    "t": ("1", "2", "3", "4"),
    "n": ("0", "1", "2", "2a", "2b", "2c", "3", "unknown"),
    "ene": ("no", "yes", "unknown"),
}
_ROLES = ("gtvp", "gtvn", "small_nodes")
_OWN, _LEARNED = "own", "learned"
_shipped = cache(read_protocol)


@dataclass(frozen=True)
class Option:
    key: str
    title: str
    sites: tuple[str, ...]
    invadable: dict[str, str]  # with what each means

    @classmethod
    def of(cls, key: str, protocol: Protocol) -> "Option":
        asked = (name for rule in protocol.rules.values() for when in rule.when for name in when.invaded)
        barriers = (name for crop in protocol.crops if not crop.critical for name in crop.remove)
        names = {each for name in (*asked, *barriers) for each in sided(name)} & catalogue().keys()
        places = {name: place.means for name, place in protocol.places.items()}
        return cls(key, protocol.title, protocol.sites, places | dict.fromkeys(sorted(names - places.keys()), ""))


@dataclass(frozen=True)
class Form:
    options: dict[str, Option]
    drawing: Drawing
    known: Answers  # what the rule or an earlier statement gives

    def case(self, answers: Answers) -> Case:
        """Only what the form offers is taken."""
        option = self.options[_one(answers, "protocol", [*self.options], "a protocol")]
        site = _one(answers, f"site-{option.key}", option.sites, "the site") if option.sites else None
        field = f"invaded-{option.key}"
        invaded = _some(answers, field, [NO_INVASION, *option.invadable, *self.known.get(field, ())])
        if NO_INVASION in invaded and len(invaded) > 1:
            raise RefusedError("Tick either that nothing is invaded, or what is.")
        gtvp, gtvn, small_nodes = (_some(answers, role, self.drawing.names) for role in _ROLES)
        if option.key == _LEARNED:
            return Case(site=site, invaded=invaded, gtvp=gtvp, gtvn=gtvn)
        t = _one(answers, "t", CHOICES["t"], "the T category")
        n, ene = (_one({name: ["unknown"], **answers}, name, CHOICES[name], "one answer") for name in ("n", "ene"))
        protocol = None if option.key == _OWN else option.key
        return Case(t, None if n == "unknown" else n, protocol, site, ene, invaded, gtvp, gtvn, small_nodes)


def form_for(job: Job, config: Config, queue: Queue) -> Form:
    rule = rule_of(job.ct, config.rules, queue.job(job.ct_job).caller) if job.ct and job.ct_job else None
    options = {name: Option.of(name, _shipped(name)) for name in shipped_protocols()}
    if rule and rule.protocol and _key(rule.protocol) == _OWN:
        options = {_OWN: Option.of(_OWN, read_protocol(Path(rule.protocol))), **options}
    if rule and rule.target_models:
        learned = Learned.of(rule)
        guards = guarding_protocol(learned.title, [crop for model in learned.models for crop in model.crops])
        options = {_LEARNED: replace(Option.of(_LEARNED, guards), sites=learned.sites), **options}
    return Form(options, drawing_of(job), _known(job.case, rule or Rule(""), options))


def _known(case: Case | None, rule: Rule, options: Mapping[str, Option]) -> Answers:
    known: dict[str, Sequence[str]] = {
        f"site-{key}": each.sites for key, each in options.items() if len(each.sites) == 1
    }
    known |= {"n": ["unknown"], "ene": ["unknown"]}
    protocol = (case and case.protocol) or rule.protocol
    if (key := _key(protocol) if protocol else _LEARNED) in options:
        known["protocol"], known[f"invaded-{key}"] = [key], case.invaded if case else ()
        with suppress(RefusedError):
            known[f"site-{key}"] = [chosen_site((case and case.site) or rule.site, options[key].sites)]
    if case:
        known |= {"t": [str(t_category(case.t_category))] if case.t_category else []}
        known |= {"n": [n_category(case.n_category) or "unknown"]}
        known |= {"ene": [(case.ene or "unknown").strip().lower()], **{role: getattr(case, role) for role in _ROLES}}
    return known


def _key(protocol: str) -> str:
    return name if (name := protocol.strip().lower()) in shipped_protocols() else _OWN


def _one(answers: Answers, name: str, choices: Sequence[str], what: str) -> str:
    if len(found := _some(answers, name, choices)) != 1:
        raise RefusedError(f"Choose {what}.")
    return found[0]


def _some(answers: Answers, name: str, choices: Sequence[str]) -> tuple[str, ...]:
    if not set(answers.get(name, ())) <= set(choices):
        raise RefusedError("An answer is not among the choices. Open the job again.")
    return tuple(dict.fromkeys(answers.get(name, ())))
