"""Dates and times as people write them, read as days since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.frames import Cells, distinct
from nanoprop.tables.numbers import Reading, spread
from nanoprop.tables.words import is_gap_among_values, narrow

# Which field leads in a date such as 01/02/03; "" when the column has no dates like that.
Order = Literal["", "day", "month", "year"]

# The date format of a spreadsheet's own count of days, which is 25,569 on 1 January 1970.
SERIAL = "serial"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T\d|(?:19|20)\d{6}$")
_CLOCK = re.compile(
    r"(?:^|,? |T)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_DOUBTFUL = re.compile(r"\d\d?([-/])\d\d?\1(?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d")
_YEAR_AND_MONTH = re.compile(r"(?:1[89]|2[01])\d\d[-/]\d\d|\d\d?/(?:1[89]|2[01])\d\d")
_PLAIN_FORMATS = (
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%Y %b %d",
    "%d %b %y",
    "%b %d %y",
    "%b %Y",
    "%b %y",
    "%Y %b",
)
_ORDERED_FORMATS = {
    "": (),
    "day": ("%d %m %Y", "%d %m %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d",),
}
_LONG_MONTH = re.compile(
    r"(?<=jan)uary|(?<=feb)ruary|(?<=mar)ch|(?<=apr)il|(?<=jun)e|(?<=jul)y|(?<=aug)ust"
    r"|(?<=sep)t(?:ember)?|(?<=oct)ober|(?<=nov|dec)ember|(?<=\d)(?:st|nd|rd|th)\b"
)


def read_date(text: str, order: Order, date_format: str = "") -> float | None:
    """The day that a cell spells, NaN for a gap, or None. A time alone is on day 0."""
    if is_gap_among_values(text):
        return math.nan
    word = narrow(text)
    if date_format and (day := _by_format(word, date_format)) is not None:
        return day
    if _ISO.match(word):
        with suppress(ValueError):
            return _days(datetime.fromisoformat(word))
    clock = _CLOCK.search(word)
    if not clock:
        return _calendar_day(word, order)
    day = _calendar_day(word[: clock.start()], order) if clock.start() else 0.0
    return None if day is None else (day * 86400 + _seconds(clock)) / 86400


def read_dates(cells: Cells, order: Order, date_format: str = "") -> Reading:
    words, index = distinct(cells)
    return spread([read_date(word, order, date_format) for word in words], words, index)


def from_datetimes(moments: NDArray[Any]) -> NDArray[np.float64]:
    since_epoch = moments.astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since_epoch / np.timedelta64(1, "D"))


def is_date(word: str, date_format: str = "") -> bool:
    orders: tuple[Order, ...] = ("day", "month", "year")
    return any(read_date(word, order, date_format) is not None for order in orders)


def order_of(date_format: str) -> Order:
    """Which field leads in a strptime format."""
    leader = re.search("%[dmyY]", date_format)
    by_code: dict[str, Order] = {"%d": "day", "%m": "month", "%y": "year"}
    return by_code.get(leader[0], "") if leader else ""


def choose_order(cells: Cells, name: str) -> Order:
    """Which field leads in this column's dates, as its cells show."""
    days = sorted({_CLOCK.sub("", narrow(word)) for word in distinct(cells)[0]})
    doubtful = [day for day in days if _DOUBTFUL.fullmatch(day)]
    if not doubtful:
        return ""
    by_day = {day for day in doubtful if _calendar_day(day, "day") is not None}
    by_month = {day for day in doubtful if _calendar_day(day, "month") is not None}
    by_year = {day for day in doubtful if _calendar_day(day, "year") is not None}
    if len(by_year) > len(by_day | by_month):
        return "year"
    if by_day - by_month and by_month - by_day:
        raise ValueError(
            f"column {name!r} has the day first in {min(by_day - by_month)!r} but the month first "
            f"in {min(by_month - by_day)!r}; write all its dates one way"
        )
    if by_day != by_month:
        return "day" if by_day > by_month else "month"
    if "." in doubtful[0]:
        return "day"
    example = next(
        (d for d in doubtful if _calendar_day(d, "day") != _calendar_day(d, "month")), None
    )
    if example is None:
        return "day"
    mark = "/" if "/" in example else "-"
    year = "%Y" if example[-4:].isdigit() else "%y"
    raise ValueError(
        f"in column {name!r}, {example!r} could have the day or the month first; settle it with "
        f"--date-format {mark.join(['%d', '%m', year])} or --date-format "
        f"{mark.join(['%m', '%d', year])} (in Python, convert the column to dates)"
    )


@lru_cache(maxsize=1 << 16)
def _calendar_day(word: str, order: Order) -> float | None:
    word = _LONG_MONTH.sub("", _WEEKDAY.sub("", word.lower()))
    fields = " ".join(re.findall(r"[^-/., ]+", word))
    formats: tuple[str, ...]
    if _DOUBTFUL.fullmatch(word):
        formats = _ORDERED_FORMATS[order]
    elif _YEAR_AND_MONTH.fullmatch(word):
        formats = ("%Y %m", "%m %Y")
    elif 6 <= len(word) <= 14:
        formats = _PLAIN_FORMATS
    else:
        return None
    days = (_by_format(fields, date_format) for date_format in formats)
    return next((day for day in days if day is not None), None)


def _by_format(word: str, date_format: str) -> float | None:
    try:
        if date_format == SERIAL:
            return float(word) - 25_569
        return _days(datetime.strptime(word, date_format))
    except (ValueError, re.error):  # the latter for a format that repeats a code
        return None


def _days(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _seconds(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"][0] in "pP" else 0)
    minutes = hour * 60 + int(clock["minute"])
    if zone := (clock["zone"] or "").replace(":", ""):
        minutes -= int(zone[:3]) * 60 + int(zone[0] + (zone[3:] or "0"))
    return minutes * 60 + float((clock["second"] or "0").replace(",", "."))
