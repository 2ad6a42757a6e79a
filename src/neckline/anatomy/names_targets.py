"""Target volumes, which TG-263 names by a grammar instead of a list."""

import re
from decimal import Decimal
from functools import cache

from neckline.anatomy.names_data import NoMatchError, built_in, folded, words_in

_GAP = "[ _-]*"
_CGY_PER_GY = 100


def target_name(name: str) -> str | None:
    """None for a name that is not wholly a target's: "PTV70 opt" and "CTV-GTV" are not."""
    parts = _grammar().fullmatch(folded(name))
    if parts is None:
        return None
    kind = parts["type"].upper()
    classifier = _meanings("classifiers").get(parts["classifier"], "")
    level = _meanings("levels").get(parts["level"]) or (parts["dose"] and _dose_cgy(kind, parts["dose"], parts["unit"]))
    side = _meanings("sides").get(parts["side"])
    if side and classifier != "n":
        raise NoMatchError("only a nodal target takes a side")
    return "_".join(filter(None, [kind + classifier + (parts["number"] or ""), level, side]))


def _dose_cgy(kind: str, number: str, unit: str | None) -> str:
    table = built_in("names_targets")
    value = Decimal(number.replace(",", "."))
    in_cgy = unit == "cgy" or (unit is None and len(number) == 4 and number.isdigit())
    gray = value / _CGY_PER_GY if in_cgy else value
    least, most = table["dose_gy"] if unit or in_cgy else table["bare_dose_gy"][kind]
    if not least <= gray <= most or (gray * _CGY_PER_GY) % 1:
        raise NoMatchError(f"{number} is not surely a dose")
    return str(int(gray * _CGY_PER_GY))


@cache
def _meanings(table: str) -> dict[str, str]:
    return {word: meaning for meaning, words in built_in("names_targets")[table].items() for word in words_in(words)}


@cache
def _grammar() -> re.Pattern[str]:
    table = built_in("names_targets")
    kind = f"(?P<type>{'|'.join(table['types']).lower()})"
    classifier = f"(?:{_GAP}(?P<classifier>{'|'.join(_meanings('classifiers'))}))?"
    number = "(?P<number>[1-9](?![0-9.,]))?"  # glued on, since "CTV_5" may be a margin
    level = f"(?P<level>{'|'.join(_meanings('levels'))})(?:{_GAP}(?:{'|'.join(words_in(table['after_level']))}))?"
    dose = f"(?P<dose>[0-9]{{2,4}}(?:[.,][0-9]{{1,2}})?){_GAP}(?P<unit>c?gy)?"
    side = f"(?:[ _-]+(?P<side>{'|'.join(_meanings('sides'))}))?"
    return re.compile(f"{kind}{classifier}{number}(?:{_GAP}(?:{level}|{dose}))?{side}")
