"""Refusing work that cannot fit in memory, before it is tried."""

import psutil

_ALWAYS_FITS = 2**24  # asking the system costs more than a small request does


class TooLargeError(ValueError):
    """A request needs more memory than the machine has free."""


def require_memory(n_bytes: int, what: str) -> None:
    """Raise TooLargeError unless `n_bytes` are free. `what` starts the message's sentence."""
    if n_bytes <= _ALWAYS_FITS:
        return
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise TooLargeError(
            f"{what} needs {n_bytes / 1e9:,.2f} GB of memory, but only {free / 1e9:,.2f} GB "
            "is free. Make it smaller, or use a machine with more memory."
        )
