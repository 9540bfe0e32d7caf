"""Matplotlib, which is optional."""

from pathlib import Path
from typing import Any

from matfill.atomic import replacing
from matfill.errors import InputError


def new_figure(size: tuple[float, float]) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need Matplotlib: install matfill with its extra, as in pip install '.[plot]'") from None
    return Figure(size, layout="constrained")


def picture_kind(path: Path) -> str:
    kind = path.suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"cannot write {path.name}: a picture's name must end in .png, .svg or .pdf")
    return kind


def save_figure(figure: Any, path: Path) -> None:
    kind = picture_kind(path)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=110)


def label(name: object) -> str:
    """An id as plain, short text. Matplotlib would read dollar signs as mathematics."""
    text = str(name)
    return (text if len(text) <= 28 else text[:27] + "\u2026").replace("$", r"\$")
