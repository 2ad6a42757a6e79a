"""One map from the archive's names to standard names: proposed by rule, and confirmed by the user in names.csv."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.dataset.sheet import Sheet
from neckline.outcome.findings import Finding, Severity

NAMES_FILE = "names.csv"
_HEADINGS = ("name", "count", "standard", "proposed", "reason", "comment")
_DERIVED = re.compile(r"PRV|[-~!]|_[GCIP]TV|Eval")  # TG-263 has names for these too
_OWN_NAME = re.compile(r"[^\W_][\w .-]{0,63}")


@dataclass(frozen=True)
class NameRow:
    name: str
    count: int  # of cases
    standard: str  # blank if it is not learned
    proposed: str
    reason: str
    comment: str = ""


def is_target(standard: str) -> bool:
    return standard.startswith(("GTV", "CTV", "ITV", "PTV"))


class NameMap:
    def __init__(self, out: Path, matcher: NameMatcher) -> None:
        self._matcher, self._own = matcher, dict[str, str]()
        self.sheet = sheet = Sheet(out / NAMES_FILE, _HEADINGS, ("name", "standard"))
        self._edited: dict[str, NameRow] = {}
        self.rows: dict[str, NameRow] = {}
        for row in sheet.rows:
            cells, automatic = row.cells, self._proposal(row.cells["name"])
            wanted = "" if cells["standard"] == "-" else cells["standard"]
            if wanted and not cells["name"]:
                raise sheet.refusal(row, "has a standard name but no name. Fill that in, or remove the row.")
            # Against what was proposed then, so that rows left alone follow new aliases.
            if wanted.casefold() == cells.get("proposed", automatic.proposed).casefold():
                wanted = automatic.proposed
            elif wanted and not (matcher.match(wanted) or _OWN_NAME.fullmatch(wanted)):
                raise sheet.refusal(row, "has a standard name that is not one. Use up to 64 letters, digits and _.")
            edit = replace(automatic, standard=self._spelt(wanted), comment=cells.get("comment", ""))
            if edit != automatic and self._edited.setdefault(alias_key(edit.name), edit).standard != edit.standard:
                raise sheet.refusal(row, "edits the same name as an earlier row, differently. Remove one.")

    def count(self, cases: Iterable[Iterable[str]]) -> None:
        """Spellings that differ only in case, spaces and underscores share a row, under the most frequent."""
        counts, spellings = Counter[str](), defaultdict[str, Counter[str]](Counter)
        for names in map(list, cases):
            counts.update({alias_key(name) for name in names})
            for name in names:
                spellings[alias_key(name)][name.strip()] += 1
        rows = {key: self._proposal(own.most_common(1)[0][0]) for key, own in spellings.items()} | self._edited
        order = sorted(rows, key=lambda key: (-counts[key], key))
        self.rows = {key: replace(rows[key], count=counts[key]) for key in order}

    def standard(self, name: str) -> str:
        return self.rows[alias_key(name)].standard

    def write(self) -> list[Finding]:
        findings = self.sheet.write([asdict(row) for row in self.rows.values()])
        if unused := sum(not row.count for row in self.rows.values()):
            message = f"Edited rows of {NAMES_FILE} whose name no case has: {unused}. They are kept, without effect."
            findings.append(Finding(Severity.CHECK, "edit-unused", message))
        if self._own:
            message = f"Not names of TG-263, and learned as typed in {NAMES_FILE}: {', '.join(self._own.values())}."
            findings.append(Finding(Severity.CHECK, "own-names", message))
        return findings

    def _spelt(self, name: str) -> str:
        return name and (self._matcher.match(name) or self._own.setdefault(alias_key(name), name))

    def _proposal(self, name: str) -> NameRow:
        match = self._matcher.explain(name)
        standard, reason = match.standard or "", match.reason
        if standard in OUTER_SURFACES:
            standard, reason = "", "the outline is measured from the image"
        elif _DERIVED.search(standard):
            standard, reason = "", "derived from other structures"
        elif not standard and "…" in name:
            reason = "… stands for an identifier that was taken out"
        return NameRow(name, 0, standard, standard, reason)
