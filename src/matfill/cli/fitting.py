"""From the fitting flags to a model."""

from pathlib import Path
from typing import Any

import pandas as pd

import matfill
from matfill.cli.files import by_column, feature_tables, side_spelling, write_all
from matfill.cli.options import SPELLING
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.frames.layout import Wide, arrange
from matfill.io.read import holds_matrix, naming, read_matrix, read_sheet
from matfill.io.write import Output, check_format
from matfill.model.distance_model import DistanceModel
from matfill.model.model import Model
from matfill.plots import new_figure, picture_kind
from matfill.progress import Report
from matfill.solvers.variational.solver import Variational
from matfill.structures.base import Structure
from matfill.structures.correlation import Correlation
from matfill.structures.euclidean import Euclidean
from matfill.structures.rectangular import Rectangular
from matfill.structures.semidefinite import PositiveSemidefinite
from matfill.structures.skew import SkewSymmetric
from matfill.structures.subspace import Subspace

_PLAIN = {
    "rectangular": Rectangular(),
    "correlation": Correlation(),
    **dict.fromkeys(("skew", "skew-symmetric"), SkewSymmetric()),
    **dict.fromkeys(("psd", "positive-semidefinite"), PositiveSemidefinite()),
}


def _basis(path: Path, known: pd.Index, name: Any) -> Any:
    """An array, or a frame indexed by id if the file has ids."""
    with naming(path):
        if holds_matrix(path):
            return read_matrix(path)
        sheet = read_sheet(path, **side_spelling())
        keyed = name is not None and str(name) in [str(column.name) for column in sheet.columns]
        table = arrange(sheet, layout="wide", row=name if keyed else None)
        assert isinstance(table, Wide)
        named = table.row or table.sheet.index is not None
        return (
            pd.DataFrame(table.matrix(), table.row.labels(known) if table.row else table.sheet.index)
            if named
            else table.matrix()
        )


def subspace(options: dict[str, Any], observations: Observations | None) -> Subspace | None:
    """Takes --left and --right out of `options`."""
    paths = [options.pop("left"), options.pop("right")]
    if not any(paths) or not observations:
        return None
    sides = zip(paths, observations.ids, observations.names, strict=False)
    return Subspace(*(path and _basis(path, *side) for path, *side in sides))


def _anchors(path: Path, observations: Observations) -> Any:
    """The first column of a table holds the ids, whatever they look like."""
    with naming(path):
        if holds_matrix(path):
            return read_matrix(path)
        names, *axes = (sheet := read_sheet(path, **side_spelling())).columns
        if sheet.index is not None:
            return pd.DataFrame({axis.name: axis.numbers() for axis in sheet.columns}, sheet.index)
        positions = {axis.name if sheet.header else at: axis.numbers() for at, axis in enumerate(axes)}
        return pd.DataFrame(positions, names.labels(observations.row_ids))


def _structure(options: dict[str, Any], observations: Observations | None) -> Structure | None:
    """Takes --structure and the flags that describe one out of `options`."""
    name, dimension, anchors = (options.pop(flag) for flag in ("structure", "dimension", "anchors"))
    bases = bool(options["left"] or options["right"])
    if bases != (name == "subspace") and (name or not bases):
        raise InputError("`structure=subspace` goes together with `left=`, `right=` or both")
    if name != "euclidean" and (dimension or anchors):
        raise InputError("`dimension=` and `anchors=` need `structure=euclidean`")
    if (within := subspace(options, observations)) or not name:
        return within
    if name == "euclidean":
        return Euclidean(dimension, _anchors(anchors, observations) if anchors and observations else None)
    return _PLAIN[name]


def fit_options(options: dict[str, Any], observations: Observations | None) -> dict[str, Any]:
    """The fitting flags as keywords. With --nuclear, `method` is the call that takes the others."""
    columns, structure = observations.col_ids if observations else pd.Index([]), _structure(options, observations)
    keywords = {
        "structure": structure,
        **feature_tables(options),
        **{name: value for name, value in options.items() if value is not None},
    }
    for name in "bounds", "transform":
        settings = keywords.pop(name)
        if list(settings) == [None]:
            keywords[name] = settings[None]
        elif settings:
            keywords[name] = by_column(settings, columns)
    if censored := keywords.pop("censored"):
        numbers = columns[~observations.labelled] if observations else columns
        keywords["censored"] = "low" if censored == {None: "low"} else by_column(censored, numbers)
    if keywords.pop("scale_rows"):
        keywords["scale"] = "rows"
    if keywords.pop("quick"):
        if "solver" in keywords:
            raise InputError("`quick=` is a setting of the variational solver, so leave out `solver=`")
        keywords["solver"] = Variational.quick()
    nuclear = keywords.pop("nuclear")
    if foreign := [
        name
        for name in (
            ("rank", "solver", "loss", "row_features", "col_features", "censored", "ordered", "period")
            if nuclear
            else ("tolerance",)
        )
        if name in keywords
    ]:
        raise InputError(f"`{foreign[0]}=` " + ("does not go with `nuclear=`" if nuclear else "needs `nuclear=`"))
    if nuclear:
        keywords["method"] = matfill.complete_nuclear
    return keywords


def fit(observations: Observations, keywords: dict[str, Any], report: Report, **extra: Any) -> Model:
    """`keywords` are from `fit_options`. `extra` are for `complete` alone, and count unless None."""
    extra, keywords = {name: value for name, value in extra.items() if value is not None}, dict(keywords)
    if extra and "method" in keywords:
        raise InputError(f"`{next(iter(extra))}=` does not go with `nuclear=`")
    return keywords.pop("method", matfill.complete)(observations, progress=report, **keywords, **extra)


def fit_on_cluster(address: str, path: Path, options: dict[str, Any], report: Report, **extra: Any) -> Model:
    """Flags that need the data in this process are refused here, and the others by `complete`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: install matfill with its extra, as in pip install '.[dask]'") from None
    for name in "missing", "left", "right", "nuclear", "types", "censored", "bounds":
        if any(options[name]) if name == "bounds" else options[name]:
            raise InputError(f"this `{name}=` does not go with `scheduler=`")
    keywords = fit_options({name: value for name, value in options.items() if name not in SPELLING}, None)
    with Client(address) as client:
        return matfill.complete(path.resolve(), client=client, progress=report, **keywords, **extra)


def check_map(table: Path | None, picture: Path | None) -> None:
    """Refuses --coordinates and --plot before the fit, if they could not be written after it."""
    if table:
        check_format(table, matrix=False)
    if picture:
        picture_kind(picture)
        new_figure((1, 1))


def write_map(model: Model, table: Path | None, picture: Path | None) -> None:
    """For --coordinates and --plot."""
    if isinstance(model, DistanceModel) and table:
        found = model.coordinates.assign(pinned=~model.row_ids.isin(model.unpinned))
        write_all((Output(found.reset_index(names="point", allow_duplicates=True)), table))
    if isinstance(model, DistanceModel) and picture:
        model.plot(picture)


def summary(model: Model) -> str:
    lines = [f"Fitted {model.info}"]
    if model.path is not None and model.certificate:
        lines.append(f"penalty {model.certificate.penalty:.4g}, the best of {len(model.path)} on held-out entries")
    if model.certificate:
        lines.append(repr(model.certificate).strip("<>"))
    return "\n".join(lines)
