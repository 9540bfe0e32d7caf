"""A table as it was read, with values in its holes, ready to be written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from matfill.arrays import Array
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError
from matfill.frames.columns import Column, Spelling
from matfill.frames.dtypes import Filling, filled_series
from matfill.frames.layout import Long, Wide
from matfill.frames.spell import spelt_numbers
from matfill.frames.typed import entries
from matfill.io.write import Output, has_index


@dataclass(frozen=True)
class Rounding:
    """How a file's numbers are filled. By position in the sheet: a fill's typical error, and the holes' limit."""

    errors: Mapping[int, float]
    limits: Mapping[int, float | Array]
    whole: bool = True  # whether a column of whole numbers gets whole numbers


def _filled_text(filling: Filling, at: int, rounding: Rounding) -> pa.Array:
    column, kind, holes, values = filling
    if kind.is_number:
        limits = np.full(len(values), np.nan) if column.limits is None else column.limits[holes]
        limits = np.where(np.isnan(limits), np.broadcast_to(rounding.limits.get(at, np.nan), len(holes))[holes], limits)
        spelt = spelt_numbers(column, values, rounding.errors.get(at, 0.0), limits, rounding.whole)
    else:
        spelt = filling.text()
    return pc.replace_with_mask(column.text, pa.array(holes), pa.array(spelt, column.text.type))


def _stored(column: Column, kind: ColumnType | None) -> Any:
    """A text file's column for a format that has types."""
    if kind is not None and kind.is_number:
        return column.numbers()
    if kind is not None and kind.levels is not None and kind.levels.dtype.kind in "iuf":
        return kind.decoded(entries(column, kind)).astype(float)
    return column.cells.array


def filled_output(table: Long | Wide, filled: dict[int, Filling], rounding: Rounding) -> Output:
    """A table as it was read, with values in its holes."""
    sheet = table.sheet
    kinds = (
        dict(zip(map(id, table.values), table.types, strict=True))
        if isinstance(table, Wide)
        else {id(table.value): NUMBER}
    )
    typed, text = {}, []
    for at, column in enumerate(sheet.columns):
        kind = kinds.get(id(column))
        if not column.from_text:
            filling = filled.get(at)
            if filling and not rounding.whole and column.cells.dtype.kind in "iu" and filling.kind.is_number:
                filling = filling._replace(column=replace(column, cells=column.cells.astype("Float64")))
            typed[at] = (filled_series(filling) if filling else column.cells).array
            continue
        text.append(_filled_text(filled[at], at, rounding) if at in filled else column.text)
        if at in filled:
            cells = pd.Series(pd.arrays.ArrowExtensionArray(text[-1]))
            column = replace(column, cells=cells, spelling=Spelling(column.spelling.decimal))
        typed[at] = _stored(column, kind)
    frame = pd.DataFrame(typed, sheet.index).set_axis([column.name for column in sheet.columns], axis=1)
    matrix = frame.iloc[:, [at for at, column in enumerate(sheet.columns) if id(column) in kinds]]
    return Output(frame, text, sheet.header, sheet.separator, matrix)


def stacked(outputs: Sequence[Output]) -> Output:
    """The table with its holes and then its imputations, one below the other, as R's `mice::as.mids` reads them."""
    first, frames = outputs[0], [output.frame for output in outputs]
    if taken := [name for name in (".imp", ".id") if name in first.frame.columns]:
        raise InputError(f"the table has a column {taken[0]!r} already, which the stacked form needs; rename it")
    frames = [frame.reset_index(drop=not has_index(frame)) for frame in frames]
    frame = pd.concat(frames, ignore_index=True)
    numbers = np.indices((len(frames), len(frames[0]))).reshape(2, -1)
    frame.insert(0, ".imp", numbers[0])
    frame.insert(1, ".id", numbers[1] + 1)
    text = [pa.concat_arrays(parts) for parts in zip(*(output.text or [] for output in outputs), strict=True)]
    return Output(
        frame,
        [*(pa.array(frame[name]).cast(pa.string()) for name in (".imp", ".id")), *text] if text else None,
        True,
        first.separator,
    )


def with_holes(output: Output, filled: dict[int, Filling]) -> Output:
    """A filled table with its holes again. In text they are NA, which R reads as missing in a column of any type."""
    frame, text = output.frame.copy(), list(output.text or [])
    for at, filling in filled.items():
        frame.isetitem(at, frame.iloc[:, at].mask(filling.holes).array)
        if text:
            text[at] = pc.if_else(filling.holes, pa.scalar("NA", text[at].type), text[at])
    return replace(output, frame=frame, text=text)
