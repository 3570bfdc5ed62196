"""Unknown names in a calendar are skipped, so a slip in one that matters would hide busy time."""

import re
from collections.abc import Iterable


class Spellings:
    """Knows a name with one letter added, lost, changed or moved, or a long one that lost two."""

    def __init__(self, *names: str) -> None:
        self._names = frozenset(names)
        self._longest = max(map(len, names)) + 3
        self._by_remnant: dict[str, str] = {}
        for name in names:
            remnants = _shortened([_letters(name)])
            if len(name) >= 8:
                remnants = _shortened(remnants)
            self._by_remnant |= dict.fromkeys(remnants, name)

    def meant_by(self, written: str) -> str | None:
        """The name that this one, in upper case, nearly is."""
        if written in self._names or written.startswith("X-") or len(written) > self._longest:
            return None
        found = _shortened([_letters(written)]) & self._by_remnant.keys()
        return self._by_remnant[max(sorted(found), key=len)] if found else None


def _letters(name: str) -> str:
    return re.sub(r"[_.-]", "", name)


def _shortened(words: Iterable[str]) -> set[str]:
    """The words, whole and with any one letter left out."""
    return {word[:n] + word[n + 1 :] for word in words for n in range(len(word) + 1)}


# No other standard name is this near to one of these. UID is left out, since producers write GUID
# and UUID, and an event that has lost its UID frees no time.
PROPERTIES = Spellings(
    *("DTSTART", "DTEND", "DURATION", "FREEBUSY", "STATUS", "TRANSP", "SEQUENCE", "METHOD"),
    *("RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID", "CALSCALE"),
)
PARAMETERS = Spellings("TZID", "RANGE", "FBTYPE")
