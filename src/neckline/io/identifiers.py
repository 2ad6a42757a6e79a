"""Taking a patient's name and number out of the names of structures."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_within import names_within
from neckline.io.ct import Ct
from neckline.io.stored import Identity

_LETTER = r"[^\W\d_]"
_IDEOGRAPHS = "\u2e80"  # from here on, one character may be a name, and words have no spaces between them
_TELLING_LENGTH = 5  # a shorter word may be part of another by chance


def identifiers(folder: str = "", identities: Iterable[Identity | None] = (), ct: Ct | None = None) -> set[str]:
    """The words and long numbers of a folder's name, and of the patient's name and ID in any of the DICOM files."""
    people = [(each.patient_name, each.patient_id) for each in identities if each]
    if ct and ct.dicom:
        from neckline.io.dicom_files import text  # pydicom is slow to load

        people.append((text(ct.dicom.headers[0], "PatientName"), text(ct.dicom.headers[0], "PatientID")))
    found = set(re.findall(rf"{_LETTER}{{3,}}|\d{{5,}}", folder))
    for name, number in people:
        # The two letters of Jo or Li are a name; those of a code such as AI-007 are not.
        shortest = 3 if re.search(r"\d", name) else 2
        found |= {word for word in re.findall(f"{_LETTER}+", name) if len(word) >= shortest or word > _IDEOGRAPHS}
        found |= {*re.findall(r"\d{5,}", f"{name} {number}"), *(each for each in (name, number) if len(each) > 3)}
    return found | {re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)) for word in found}


def scrubbed(text: str, words: Collection[str], matcher: NameMatcher | None = None) -> str:
    """With … for each of the words. With a matcher, organs stay: Mr Lens has a left one too."""
    patterns = [
        re.escape(word)
        if len(word) >= _TELLING_LENGTH or word > _IDEOGRAPHS
        else f"(?<!{_LETTER}){re.escape(word)}(?!{_LETTER})"
        for word in sorted(words, key=len, reverse=True)
    ]

    def hidden(found: re.Match[str]) -> str:
        organs = names_within(text, matcher) if matcher else {}
        return found[0] if any(start <= found.start() and found.end() <= end for start, end in organs) else "…"

    return re.sub("|".join(patterns), hidden, text, flags=re.IGNORECASE) if patterns else text
