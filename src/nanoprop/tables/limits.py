"""The largest table that is taken on. Each limit is far above what a small net is good for."""

MAX_COLUMNS = 100_000
MAX_CLASSES = 10_000
MAX_LEVELS = 1_000


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"the table has {columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "check that each row is on a line of its own, or select fewer columns"
        )
