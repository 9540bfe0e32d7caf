"""The files that commands read and write."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

import matfill
from matfill.cli.options import ROLES, SPELLING
from matfill.data.columns import typed_ids
from matfill.data.fill import filled_columns, put_known
from matfill.data.layout import Wide, arrange
from matfill.data.observations import Observations
from matfill.data.pairs import Pairs
from matfill.data.read import Reading, file_kind, naming, read_file, read_matrix, read_sheet
from matfill.data.write import Output, filled_output, replacing, write, write_text
from matfill.errors import InputError, count
from matfill.model.model import Model
from matfill.progress import Report
from matfill.solvers.variational import Variational
from matfill.structures.base import Structure
from matfill.structures.rectangular import Rectangular
from matfill.structures.semidefinite import PositiveSemidefinite
from matfill.structures.skew import SkewSymmetric
from matfill.structures.subspace import Subspace


def side_files(options: dict[str, Any]) -> list[Path | None]:
    return [options.get(name) for name in ("row_features", "col_features", "left", "right")]


def check_destinations(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, a file that cannot be written or whose writing would lose another."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if any(
            path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other))
            for other in taken
        ):
            raise InputError(f"{path} is also an input or another output of this command; choose another name")
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(
                f"cannot write {path}: the folder {folder} " + ("is read-only" if folder.is_dir() else "does not exist")
            )
        taken.append(path)


def read_input(path: Path, options: dict[str, Any]) -> tuple[Reading, str]:
    """Takes its options out of `options`. Returns the reading and an account of it."""
    reading = read_file(path, **{name: options.pop(name) for name in (*ROLES, *SPELLING) if name in options})
    (height, width), entries = reading.observations.shape, len(reading.observations)
    size = f"{count(entries, 'entry', 'entries')} of a {height:,} x {width:,} matrix ({entries / height / width:.1%})"
    return reading, f"Read {path.name}: {reading.description}.\n{size}."


def feature_tables(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the feature files out of `options`, and reads them."""
    tables = {}
    for name in "row_features", "col_features":
        if path := options.pop(name, None):
            with naming(path):
                tables[name] = read_sheet(path, header=True)
    return tables


def _basis(path: Path, known: pd.Index, name: Any) -> Any:
    """An array, or a frame indexed by id if the file has ids."""
    with naming(path):
        if file_kind(path) in (".npy", ".mtx"):
            return read_matrix(path)
        sheet = read_sheet(path)
        keyed = name is not None and str(name) in [str(column.name) for column in sheet.columns]
        table = arrange(sheet, layout="wide", row=name if keyed else None)
        assert isinstance(table, Wide)
        named = table.row or table.sheet.index is not None
        return (
            pd.DataFrame(table.matrix(), table.row.labels(known) if table.row else table.sheet.index)
            if named
            else table.matrix()
        )


def chosen_structure(options: dict[str, Any], observations: Observations) -> Structure | None:
    """Takes --structure, --left and --right out of `options`."""
    name, paths = options.pop("structure"), [options.pop("left"), options.pop("right")]
    if any(paths) != (name == "subspace") and (name or not any(paths)):
        raise InputError("`structure=subspace` goes together with `left=`, `right=` or both")
    if any(paths):
        return Subspace(
            *(
                path and _basis(path, *side)
                for path, *side in zip(paths, observations.ids, observations.names, strict=False)
            )
        )
    return name and {"r": Rectangular, "s": SkewSymmetric, "p": PositiveSemidefinite}[name[0]]()


def fit_options(options: dict[str, Any], observations: Observations) -> dict[str, Any]:
    """The fitting flags as keywords. With --nuclear, `method` is the call that takes the others."""
    columns, structure = observations.col_ids, chosen_structure(options, observations)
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
            shared = dict.fromkeys(columns, settings.pop(None)) if None in settings else {}
            keywords[name] = shared | dict(
                zip(typed_ids(pd.Index(list(settings)), columns), settings.values(), strict=True)
            )
    if keywords.pop("quick"):
        if "solver" in keywords:
            raise InputError("`quick=` is a setting of the variational solver, so leave out `solver=`")
        keywords["solver"] = Variational.quick()
    nuclear = keywords.pop("nuclear")
    if foreign := [
        name
        for name in (("rank", "solver", "row_features", "col_features") if nuclear else ("tolerance",))
        if name in keywords
    ]:
        raise InputError(f"`{foreign[0]}=` " + ("does not go with `nuclear=`" if nuclear else "needs `nuclear=`"))
    if nuclear:
        keywords["method"] = matfill.complete_nuclear
    return keywords


def fit(observations: Observations, options: dict[str, Any], report: Report) -> Model:
    keywords = fit_options(options, observations)
    return keywords.pop("method", matfill.complete)(observations, progress=report, **keywords)


def summary(model: Model) -> str:
    lines = [f"Fitted {model.info}"]
    if model.path is not None and model.certificate:
        lines.append(f"penalty {model.certificate.penalty:.4g}, the best of {len(model.path)} on held-out entries")
    if model.certificate:
        lines.append(repr(model.certificate).strip("<>"))
    return "\n".join(lines)


def filled_table(reading: Reading, model: Model) -> Output:
    """The input, with estimates in its holes."""
    table, observations = reading.table, reading.observations
    if table is not None:
        return filled_output(table, filled_columns(table, model.predict, observations.ids))
    matrix = put_known(model.to_dense(), observations.rows, observations.cols, observations.values)
    return Output(pd.DataFrame(matrix), header=False, matrix=matrix)


def predictions(pairs: Pairs, model: Model, level: float) -> Output:
    columns = [*(labels.array for labels in pairs.labels), *model.predict_with_interval(*pairs.labels, level=level)]
    return Output(pd.DataFrame(dict(enumerate(columns))).set_axis([*pairs.names, "prediction", "low", "high"], axis=1))


def write_all(table: tuple[Output, Path | None] | None, model: tuple[Model, Path] | None = None) -> None:
    """Write a table (to standard output if it has no path) and a model. If one fails, neither file changes."""
    with ExitStack() as stack:
        if table and table[1]:
            write(table[0], stack.enter_context(replacing(table[1])), table[1])
        if model:
            model[0].save(model[1])
    if table and not table[1]:
        write_text(table[0], sys.stdout, ".csv")
