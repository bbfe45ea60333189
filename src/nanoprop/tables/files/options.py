"""What a user can say to settle an ambiguous file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nanoprop.tables.frames import Mark

STANDARD_INPUT = "-"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each setting that is None is worked out from the file."""

    separator: str | None = None  # one character; " " stands for any run of spaces and tabs
    header: bool | None = None
    skip: int | None = None  # lines above the table
    encoding: str | None = None
    decimal: Mark | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(
                f"--separator takes one character, or tab or space, not {self.separator!r}"
            )
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(
                f"--date-format takes strptime codes, as in %d/%m/%Y, not {self.date_format!r}"
            )
