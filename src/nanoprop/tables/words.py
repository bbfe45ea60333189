"""When two spellings are the same word, and which words mean that a value is missing."""

import unicodedata
from collections.abc import Iterable

_GAPS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "#n/a", "#na", "\\n"}
)
_SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"})
# Among words these may be real categories; among numbers or dates they can only be gaps.
_GAPS_AMONG_VALUES = frozenset({"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing"})
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def tidy(text: str) -> str:
    """The text without stray spaces, its accents composed."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def narrow(text: str) -> str:
    """Tidy text with full-width digits and signs in their ASCII forms."""
    return tidy(text if text.isascii() else text.translate(_FULL_WIDTH))


def fold(text: str) -> str:
    """What is left of a name or category when spaces and letter case are set aside."""
    return tidy(text).casefold()


def is_gap(text: str) -> bool:
    word = fold(text)
    return word in _GAPS or word in _SPREADSHEET_ERRORS


def is_gap_among_values(text: str) -> bool:
    return is_gap(text) or fold(text) in _GAPS_AMONG_VALUES


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted and cut short, for a message."""
    shown = [repr(item if len(str(item)) <= 60 else f"{str(item)[:57]}...") for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
