"""Optional libraries, and what to say when one is missing."""

from importlib.util import find_spec


class MissingExtraError(ModuleNotFoundError):
    """A feature needs a library that is not installed."""


def require_extra(extra: str, feature: str, *packages: str) -> None:
    """Raise MissingExtraError, with the command that mends it, unless `packages` are installed."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise MissingExtraError(
            f"{feature} needs {' and '.join(missing)}. Run: pip install {' '.join(missing)} "
            f'(or, in a clone of nanoprop: pip install ".[{extra}]")',
            name=missing[0],
        )
