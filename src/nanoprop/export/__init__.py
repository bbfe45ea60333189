"""Models as ONNX graphs and as C source."""

from pathlib import Path

from nanoprop.extras import require_extra
from nanoprop.model import Model
from nanoprop.storage import StrPath

__all__ = ["export", "output_paths"]


def output_paths(path: StrPath) -> list[Path]:
    """The files that exporting to `path` writes."""
    path = Path(path)
    if path.suffix.lower() == ".onnx":
        return [path]
    if path.suffix.lower() == ".c":
        return [path, path.with_suffix(".h")]
    raise ValueError(f"Cannot tell what to export to {path}: end its name in .onnx or .c.")


def export(model: Model, path: StrPath, *, prefix: str | None = None) -> None:
    """Write `model` in the format that the suffix of `path` names."""
    match output_paths(path):
        case [source, header]:
            from nanoprop.export.c import write_c

            write_c(model, source, header, prefix)
        case _:
            if prefix is not None:
                raise ValueError("A prefix names the functions of a .c file. ONNX takes none.")
            require_extra("onnx", "Export to ONNX", "onnx")
            from nanoprop.export.onnx import write_onnx

            write_onnx(model, path)
