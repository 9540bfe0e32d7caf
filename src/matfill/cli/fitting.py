"""From the fitting flags to a model."""

from pathlib import Path
from typing import Any

import pandas as pd

import matfill
from matfill.cli.files import by_column, feature_tables, side_spelling
from matfill.cli.options import SPELLING
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.frames.layout import Wide, arrange
from matfill.io.read import holds_matrix, naming, read_matrix, read_sheet
from matfill.model.model import Model
from matfill.progress import Report
from matfill.solvers.variational.solver import Variational
from matfill.structures.base import Structure
from matfill.structures.rectangular import Rectangular
from matfill.structures.semidefinite import PositiveSemidefinite
from matfill.structures.skew import SkewSymmetric
from matfill.structures.subspace import Subspace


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


def _structure(options: dict[str, Any], observations: Observations | None) -> Structure | None:
    """Takes --structure, --left and --right out of `options`."""
    name, paths = options.pop("structure"), [options.pop("left"), options.pop("right")]
    if any(paths) != (name == "subspace") and (name or not any(paths)):
        raise InputError("`structure=subspace` goes together with `left=`, `right=` or both")
    if any(paths) and observations:
        return Subspace(
            *(
                path and _basis(path, *side)
                for path, *side in zip(paths, observations.ids, observations.names, strict=False)
            )
        )
    return name and {"r": Rectangular(), "s": SkewSymmetric(), "p": PositiveSemidefinite()}[name[0]]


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


def summary(model: Model) -> str:
    lines = [f"Fitted {model.info}"]
    if model.path is not None and model.certificate:
        lines.append(f"penalty {model.certificate.penalty:.4g}, the best of {len(model.path)} on held-out entries")
    if model.certificate:
        lines.append(repr(model.certificate).strip("<>"))
    return "\n".join(lines)
