"""The one rule for when two sites, or two patients, are the same."""

import re
import unicodedata
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cache

PLACEHOLDERS = {
    *("", "na", "nan", "nat", "none", "null", "nil", "nd", "unk", "unknown", "missing", "tbd", "tbc", "x", "xx", "xxx"),
    *("notavailable", "notapplicable", "notknown", "notgiven", "notrecorded", "unspecified", "undefined", "noid"),
    *("anon", "anonymous", "anonymized", "anonymised", "redacted", "removed"),
}
GENERIC_SITE_WORDS = {
    *("the", "of", "and", "st", "saint", "site", "hospital", "hospitals", "hosp", "clinic", "centre", "center"),
    *("university", "univ", "medical", "nhs", "trust"),
}
COUNTER_PREFIXES = ("patient", "pat", "case", "subject", "subj", "sub", "participant")
LARGEST_COUNTER = 999
SHORTEST_ABBREVIATION = 4
ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+e\+\d+", re.IGNORECASE)


class Relation(Enum):
    SAME = auto()
    NAMESAKE = auto()  # one small number at two sites, which may each count their patients from 1
    DIFFERENT = auto()


@cache
def words(text: str) -> tuple[str, ...]:
    """A name without what typing and spreadsheets change: case, accents, width, punctuation and leading zeros."""
    letters = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign))
    plain = re.sub(r"^(\d+)\.0+$", r"\1", letters.casefold().strip())
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", plain))


def name_key(text: str) -> str:
    """Equal for two spellings of one name. Numbers stay apart, so that 1-11 is not 11-1."""
    return "".join(f" {word} " if word.isdecimal() else word for word in words(text))


def known(text: str) -> str:
    """The text, or "" where it only says that nobody knows."""
    return "" if name_key(text) in PLACEHOLDERS or text.strip() == "-1" else text


def may_be_one_site(first: str, second: str) -> bool:
    """True for two spellings of a name, for a name and its longer, shorter or mistyped form, and for no name."""
    if name_key(first) == name_key(second) or not known(first) or not known(second):
        return True
    return _stands_for(first, second) or _stands_for(second, first)


@cache
def _stands_for(short: str, long: str) -> bool:
    initials = ("".join(word[0] for word in words(long) if word not in skip) for skip in ((), ("the", "of", "and")))
    if len(words(long)) > 1 and name_key(short) in initials:
        return True
    own = [word for word in words(short) if word not in GENERIC_SITE_WORDS] or words(short)
    return all(any(_alike(word, other) for other in words(long)) for word in own)


def _alike(word: str, other: str) -> bool:
    if word == other or word.isdecimal() or min(len(word), len(other)) < SHORTEST_ABBREVIATION:
        return word == other
    mistyped = SequenceMatcher(None, word, other).ratio() >= 0.85 or sorted(word) == sorted(other)
    return other.startswith(word) or mistyped


@dataclass(frozen=True)
class Patient:
    id: str
    site: str = ""

    @property
    def key(self) -> str:
        """Patients with different keys are different. Empty where there is no id."""
        parts = words(known(self.id))
        # A spreadsheet or a colleague may add "Patient" to a number, or drop it.
        return name_key(parts[1] if len(parts) == 2 and parts[0] in COUNTER_PREFIXES else known(self.id))

    @property
    def is_counter(self) -> bool:
        found = re.fullmatch(r"[a-z]{0,2} (\d{1,9}) ", self.key)
        return found is not None and int(found[1]) <= LARGEST_COUNTER

    def relation(self, other: "Patient") -> Relation:
        if not self.key or self.key != other.key:
            return Relation.DIFFERENT
        if self.is_counter and not may_be_one_site(self.site, other.site):
            return Relation.NAMESAKE
        return Relation.SAME
