"""Telling a row's name or number from a measurement that happens to be sorted or unique."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_THINGS = (
    "(?:row|record|serial|sample|case|customer|client|user|account|order|invoice|patient|passenger"
    "|employee|student|member|subject|ticket|transaction|roll|phone|item|product|loan|sl|sr|s)"
)
_IDENTIFYING = re.compile(
    rf"(?:.* )?(?:id|uuid|guid|identifier)(?: no| number)?|id .*"
    rf"|{_THINGS} ?(?:id|no|nr|num|number|code(?: number)?|key)"
    r"|index|idx|key|rows?|row ?names|serial|no|nr|unnamed(?: \d+)*|index level \d|"
    r"|account|customer|subject|patient|participant|respondent|user|obs|observation|instant"
)
_CODED = re.compile(r"(?:.* )?id|(?:.* )?(?:zip|zip ?code|post(?:al)? ?code)")
_MEASURING = re.compile(
    r"\b(?:[xyzt]\d?|time\w*|years?|months?|weeks?|days?|hours?|minutes?|seconds?|ms|step|period"
    r"|epoch|cycle|age|dose|size|length|width|height|depth|distance|position|angle|level|rank"
    r"|count|temp\w*|speed|weight|price)\b"
)


def words_of(name: str) -> str:
    """A name as lower-case words: "PassengerId" and "passenger_id" give "passenger id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def has_identifying_name(name: str) -> bool:
    return _IDENTIFYING.fullmatch(words_of(name)) is not None


def numbers_identify(name: str, values: NDArray[Any], *, leads: bool) -> str:
    """Why these numbers only tell rows apart, or "". `leads`: the first column of a wide table."""
    named = has_identifying_name(name)
    if len(values) < 3 or not (named or leads) or not _are_whole(values):
        return ""
    counts_rows = values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
    if counts_rows and (named or (len(values) >= 10 and not _MEASURING.search(words_of(name)))):
        return "row number"
    return "identifier" if named and len(np.unique(values)) >= 0.9 * len(values) else ""


def numbers_are_codes(name: str, values: NDArray[Any]) -> bool:
    """Whether these numbers name things, as a store_id does, so that their size means nothing."""
    return _CODED.fullmatch(words_of(name)) is not None and _are_whole(values)


def words_identify(name: str, *, levels: int, filled: int) -> bool:
    """Whether a column of text has a different value in nearly every row."""
    enough_rows = 3 if has_identifying_name(name) else 20
    return filled >= enough_rows and levels >= 0.9 * filled


def _are_whole(values: NDArray[Any]) -> bool:
    return bool(np.array_equal(values, np.round(values), equal_nan=True))
