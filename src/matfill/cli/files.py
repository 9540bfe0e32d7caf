"""The files that commands read and write."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import pandas as pd

import matfill
from matfill.atomic import replacing
from matfill.cli.options import ROLES, SOURCES, SPELLING
from matfill.cli.terminal import tell
from matfill.data.observations import Observations
from matfill.errors import InputError, count, some
from matfill.features.relations import Distance, Graph, Similarity
from matfill.frames.columns import typed_ids
from matfill.io.pairs import Pairs, read_pairs
from matfill.io.read import Reading, holds_matrix, naming, read_file, read_matrix, read_sheet
from matfill.io.source import title
from matfill.io.write import Output, Table, check_format, write, write_text
from matfill.model.model import Model

_SOURCES = [(f"{side}_{kind}", f"{side}_features", kind) for side in ("row", "col") for kind in SOURCES]
_RELATIONS = {"similarity": Similarity, "distance": Distance, "graph": Graph}


def side_files(options: dict[str, Any]) -> list[Path | None]:
    return [*map(options.get, ("left", "right", "anchors")), *(path for flag, *_ in _SOURCES for path in options[flag])]


def side_spelling() -> dict[str, Any]:
    """The flags of the running command that hold for all its files. A separator or a header may differ among them."""
    context = click.get_current_context(silent=True)
    return {name: context.params.get(name) for name in ("encoding", "dayfirst")} if context else {}


def check_destinations(
    inputs: Sequence[Path | None], outputs: Sequence[Path | None], table: Path | None = None
) -> None:
    """Refuse, before any work, a file that cannot be written or whose writing would lose another."""
    if table:
        check_format(table, matrix=False)
    taken = [path for path in inputs if path]
    if taken.count(Path("-")) > 1:
        raise InputError("only one of the files can be standard input")
    for path in filter(None, outputs):
        if any(
            path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other))
            for other in taken
        ):
            raise InputError(f"{path} is also an input or another output of this command; choose another name")
        if any(other.is_dir() and other.resolve() in path.resolve().parents for other in taken):
            raise InputError(f"{path} is inside the folder that this command reads; choose another place")
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(
                f"cannot write {path}: the folder {folder} " + ("is read-only" if folder.is_dir() else "does not exist")
            )
        taken.append(path)


def read_input(path: Path, options: dict[str, Any]) -> tuple[Reading, str]:
    """Takes its options out of `options`. Returns the reading and an account of it."""
    # Side information or a structure can say what an empty column would hold.
    known = any(options.get(name) for name in ("structure", "right", *(f"col_{kind}" for kind in SOURCES)))
    reading = read_file(
        path, keep_empty=known, **{name: options.pop(name) for name in (*ROLES, *SPELLING) if name in options}
    )
    (height, width), entries = reading.observations.shape, len(reading.observations)
    size = f"{count(entries, 'entry', 'entries')} of a {height:,} x {width:,} matrix ({entries / height / width:.1%})"
    return reading, f"Read {title(path)}: {reading.description}.\n{size}."


def feature_table(path: Path, kind: str = "features") -> Any:
    with naming(path):
        if kind == "features":
            return read_sheet(path, header=True, **side_spelling())
        return _RELATIONS[kind](read_matrix(path) if holds_matrix(path) else read_sheet(path, **side_spelling()))


def feature_tables(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the files of side information out of `options`, and reads them."""
    tables: dict[str, list[Any]] = {}
    for flag, name, kind in _SOURCES:
        for path in options.pop(flag, ()):
            tables.setdefault(name, []).append(feature_table(path, kind))
    return tables


def load_model(path: Path) -> Model:
    return as_model(matfill.load(path), path)


def as_model(model: Any, path: Path) -> Model:
    if not isinstance(model, Model):
        kind = type(model).__name__.lower()
        raise InputError(f"{path.name} holds a {kind}, and this needs a model saved by `matfill complete`")
    return model


def pairs_for(path: Path, model: Model, **reading: Any) -> Pairs:
    return read_pairs(path, (model.row_ids, model.col_ids), model._names, **side_spelling() | reading)


def _typed(texts: Any, known: pd.Index) -> pd.Index:
    return typed_ids(pd.Index(list(texts)), known, side_spelling().get("dayfirst"))


def typed_lines(model: Model, lines: dict[str, tuple[str, ...]]) -> dict[str, pd.Index]:
    """The flags that name rows or columns, as ids of the model's type."""
    known = {"rows": model.row_ids, "cols": model.col_ids}
    return {name: _typed(texts, known[name]) for name, texts in lines.items() if texts}


def typed_like(reading: Reading, model: Model) -> Observations:
    """The entries, with ids of the model's type: a few lines of a file may hold only ids that look like numbers."""
    if reading.table is None:
        return reading.observations
    with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):  # reading has given them
        return reading.table.observations(like=(model.row_ids, model.col_ids))


def types_like(model: Model, given: dict[str, Any] | None) -> dict[Any, Any]:
    """The types with which to read more of a model's table. Those `given` are of new columns."""
    if again := [name for name in given or {} if name in model.col_ids.astype(str)]:
        raise InputError(f"`types=` names {some(again)}, which the model has already; its type cannot change")
    return dict(model._types) | (given or {})


def by_column(settings: dict[str | None, Any], columns: pd.Index) -> dict[Any, Any]:
    """From settings by a column's name as typed, in which None stands for the other columns."""
    shared = dict.fromkeys(columns, settings.pop(None)) if None in settings else {}
    return shared | dict(zip(_typed(settings, columns), settings.values(), strict=True))


def beside(pairs: Pairs, answers: pd.DataFrame) -> Output:
    labels = pd.DataFrame(dict(enumerate(each.array for each in pairs.labels))).set_axis(pairs.names, axis=1)
    return Output(pd.concat([labels, answers], axis=1))


def answers(model: Model, cells: tuple[Any, Any], level: float, draws: int | None = None) -> pd.DataFrame:
    columns = dict(zip(("prediction", "low", "high"), model.predict_with_interval(*cells, level), strict=True))
    if draws:
        columns |= {f"draw_{at}": each for at, each in enumerate(model.sample(*cells, draws), 1)}
    table = pd.DataFrame(columns).infer_objects()
    for name in table.columns[table.dtypes == "object"]:  # a typed format cannot mix labels and numbers
        table[name] = table[name].map(str, na_action="ignore")
    return table


def predictions(pairs: Pairs, model: Model, level: float, draws: int | None = None) -> Output:
    return beside(pairs, answers(model, pairs.labels, level, draws))


def printed(table: Any) -> str:
    return table.to_string(index=False, float_format="{:.4g}".format)


def write_table(table: Table, path: Path | None) -> None:
    write_all((table, path))
    if path:
        tell(f"Wrote {path}.")


def write_all(table: tuple[Table, Path | None] | None, model: tuple[Any, Path] | None = None) -> None:
    """Write a table (to standard output if it has no path) and a model. If one fails, neither file changes."""
    with ExitStack() as stack:
        if table and table[1]:
            write(table[0], stack.enter_context(replacing(table[1])), table[1])
        if model:
            model[0].save(model[1])
    if table and not table[1]:
        write_text(table[0], sys.stdout)
