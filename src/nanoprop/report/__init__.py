"""Pictures of a model: the report page, and the demos' plots."""

from typing import Any

from nanoprop.extras import require_extra
from nanoprop.model import Model
from nanoprop.storage import StrPath, atomic_write

__all__ = ["write_report"]


def write_report(model: Model, path: StrPath, data: Any = None) -> None:
    """Write one self-contained HTML page. Given `data`, its scores replace those of the fit."""
    require_extra("report", "The report", "jinja2", "matplotlib")
    from nanoprop.report.page import render

    with atomic_write(path) as file:
        file.write(render(model, data).encode())
