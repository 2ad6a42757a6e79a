"""What a physician states for a target pass, in a form or in a line of text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from neckline.node.learned import Learned
from neckline.node.rules import Rule
from neckline.outcome.errors import RefusedError
from neckline.targets.protocol_files import read_protocol, shipped_protocols
from neckline.targets.staging import chosen_site, n_category, t_category, yes_no_unknown

OPENING = re.compile(r"\s*neckline\s*:", re.IGNORECASE)
_SINGLE = ("protocol", "site", "ene")
_LISTS = ("invaded", "gtvp", "gtvn", "small_nodes")
_ONLY_ASKING = "targets"  # for a target model, which may need to know nothing
_NO_T = "No T category is stated. Write T1, T2, T3 or T4."
_WORD = re.compile(r'(?:[^\s;"]|"[^"]*")+|"')


@dataclass(frozen=True)
class Case:
    """The fields are those of `workflows.targets.Request`. Protocol and site may be left to the CT's rule."""

    t_category: str | None = None
    n_category: str | None = None
    protocol: str | None = None
    site: str | None = None
    ene: str | None = None
    invaded: tuple[str, ...] = ()
    gtvp: tuple[str, ...] = ()
    gtvn: tuple[str, ...] = ()
    small_nodes: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # only ever the rule's, whatever is stated

    def check(self) -> None:
        if self.t_category is not None:
            t_category(self.t_category)
        elif self.protocol:
            raise RefusedError(_NO_T)
        n_category(self.n_category), yes_no_unknown(self.ene, "ene")
        # Not a path: what comes over the network must not choose a file to read.
        if self.protocol and self.protocol.strip().lower() not in shipped_protocols():
            raise RefusedError(f"The protocol must be one of {', '.join(shipped_protocols())}, or come from a rule.")

    def completed(self, rule: Rule) -> "Case":
        if rule.target_models and not self.protocol:
            site = Learned.of(rule).site(self.site or rule.site)
            return replace(self, site=site, models=tuple(map(str, rule.target_models)))
        if self.t_category is None:
            raise RefusedError(_NO_T)
        if not (protocol := self.protocol or rule.protocol):
            raise RefusedError(f"No protocol is stated, and the rule '{rule.name}' names none.")
        site = chosen_site(self.site or rule.site, read_protocol(protocol).sites)
        return replace(self, protocol=protocol, site=site, models=())


def parse_case(line: str) -> Case:
    """From words such as `T3 N1 protocol=hn001 invaded=clivus`. One that is not understood refuses them all."""
    found: dict[str, Any] = {}
    if not (words := [word.rstrip(",") for word in _WORD.findall(re.sub(r"\s*=\s*", "=", line))]):
        raise RefusedError(f"The statement is empty. Write the case as T3 N1, or '{_ONLY_ASKING}' for a target model.")
    for word in (word for word in words if word.lower() != _ONLY_ASKING):
        key, _, value = word.partition("=")
        key, value = key.lower(), value.replace('"', "")
        if key in _LISTS and value:
            parts = {key: tuple(part.strip() for part in value.split(","))}
        else:
            parts = {key: value} if key in _SINGLE and value else _categories(word)
        if parts.keys() & found.keys():
            raise RefusedError(f"'{word}' states something for the second time.")
        found |= parts
    case = Case(**found)
    case.check()
    return case


def _categories(word: str) -> dict[str, Any]:
    parts = re.fullmatch(r"([cpyr]*t[0-9x][ab]?)?([cpyr]*n[0-9x][a-c]?)?(?:c?m0)?", word, re.IGNORECASE)
    if not (parts and word):
        raise RefusedError(f"'{word}' is not understood. Write the case as T3 N1 protocol=hn001 site=nasopharynx.")
    return {key: part for key, part in zip(("t_category", "n_category"), parts.groups(), strict=True) if part}


def stated_case(texts: Iterable[str]) -> Case:
    """The one case in the lines that begin with `neckline:`."""
    lines = (line for text in texts for line in text.splitlines())
    cases = {parse_case(line[opening.end() :]) for line in lines if (opening := OPENING.match(line))}
    if len(cases) != 1:
        raise RefusedError("The structure set states different cases." if cases else "The case is not stated.")
    return cases.pop()


def in_own_words(message: str) -> str:
    """Refusals name the options of `targets`, which a statement has under other names."""
    return re.sub(rf"--({'|'.join((*_SINGLE, *_LISTS))})\b", r"\1=", message.replace("--small-node", "--small_nodes"))
