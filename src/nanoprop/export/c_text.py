"""Numbers and users' text, spelt so that a C compiler takes them for nothing else."""

import math
import re
import unicodedata
from collections.abc import Sequence

_LINE_WIDTH = 100

# Without these, "<=50K" and ">50K", or "-1" and "1", would differ only by a counter.
_SIGNS = {"<": "LT", ">": "GT", "=": "EQ", "+": "PLUS", "-": "MINUS"}
_SIGN = re.compile(r"[<>=+]|^-|-$")


def exact(value: float, suffix: str = "") -> str:
    """A hexadecimal constant: the one form that C99 never rounds, and no locale changes."""
    if math.isinf(value):
        return "HUGE_VAL" if value > 0 else "-HUGE_VAL"
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{suffix}"


def identifier(text: str) -> str:
    """The text's ASCII letters, digits and signs, without accents, joined by underscores."""
    text = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", text)
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[A-Za-z0-9]+", "".join(letters)))


def string(text: str) -> str:
    """A literal of the text's UTF-8 bytes. Question marks are escaped because of trigraphs."""
    spelt = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(spelt)}"'


def remark(text: str) -> str:
    """Text for the inside of a comment, which it can neither close, reopen nor continue."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)


def array(element: str, name: str, items: Sequence[str]) -> str:
    """The definition of a constant array."""
    head = f"static const {element} {name}[] = {{"
    item_width = max(map(len, items)) + len(", ")
    if len(head) + item_width * len(items) <= _LINE_WIDTH:
        return f"{head}{', '.join(items)}}};"
    per_line = (_LINE_WIDTH - 4) // item_width
    lines = [", ".join(items[i : i + per_line]) + "," for i in range(0, len(items), per_line)]
    return "\n    ".join([head, *lines]) + "\n};"
