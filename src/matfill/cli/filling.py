"""The input of `matfill complete`, with its holes filled once or many times."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import cell_means
from matfill.data.observations import Observations
from matfill.frames.fill import fillings
from matfill.frames.layout import Long, Wide
from matfill.io.filled import Filled, Rounding, stacked
from matfill.io.pairs import Pairs
from matfill.io.read import Reading
from matfill.io.write import Output, Table
from matfill.model.model import Model
from matfill.model.pair_model import PairModel


def _fitted(reading: Reading, model: Model) -> tuple[Long | Wide | None, Observations]:
    """Without the columns of labels and dates if the fit took numbers only, so that those pass through."""
    table, observations = reading.table, reading.observations
    if not isinstance(table, Wide) or (kept := observations.col_ids.isin(model.col_ids)).all():
        return table, observations
    return replace(
        table, values=list(compress(table.values, kept)), types=list(compress(table.types, kept))
    ), observations


def _limits(observations: Observations, censored: Any) -> dict[Any, float]:
    """By column id, what `censored=` says that the holes lie below."""
    if censored is None:
        return {}
    lowest = pd.Series(observations.values).groupby(observations.cols).min().reindex(range(observations.shape[1]))
    given = censored if isinstance(censored, dict) else dict.fromkeys(observations.col_ids, censored)
    pairs = zip(observations.col_ids, lowest, strict=True)
    return {name: low if given[name] == "low" else given[name] for name, low in pairs if name in given}


def _rounding(table: Long | Wide, observations: Observations, model: Model, censored: Any, whole: bool) -> Rounding:
    whole &= not isinstance(model, PairModel)  # a triangle's last column holds only its diagonal
    names = observations.col_ids[observations.col_ids.isin(model.col_ids)]
    errors = pd.Series(model._errors(), model.col_ids).reindex(names).fillna(0.0)
    limits = pd.Series(_limits(observations, censored), dtype=float).reindex(names)
    position = {id(column): at for at, column in enumerate(table.sheet.columns)}
    if isinstance(table, Long):  # all its columns share one column of the file
        at, cols = position[id(table.value)], table.ids(observations.ids)[1]
        return Rounding({at: errors.min()}, {at: limits.reindex(cols).to_numpy()}, whole)
    places = [position[id(column)] for column in table.values]
    return Rounding(dict(zip(places, errors, strict=True)), dict(zip(places, limits, strict=True)), whole)


def _replaced(reading: Reading, model: Model) -> Output:
    """The input with the model's estimates in place of all its values, and not only in its holes."""
    table = reading.table
    if table is None:
        return Output(pd.DataFrame(matrix := model.to_dense()), header=False, matrix=matrix)
    rows, cols = table.ids(reading.observations.ids)
    frame = Filled(table, {}, Rounding({}, {})).frame
    if not isinstance(table, Wide):
        frame[table.value.name] = model.predict(rows, cols)
        return Output(frame, header=table.sheet.header)
    names = [column.name for column in table.values]
    frame[names] = model.to_frame().loc[rows, cols].to_numpy()
    return Output(frame, header=table.sheet.header, matrix=frame[names])


def filled_table(reading: Reading, model: Model, censored: Any = None, expected: bool = False) -> Table:
    table, observations = _fitted(reading, model)
    if model._replaces_given:
        return _replaced(reading, model)
    if table is not None:
        (filled,) = fillings(table, lambda rows, cols: model._entries(rows, cols)[None], observations.ids)
        return Filled(table, filled, _rounding(table, observations, model, censored, not expected))
    holes = np.isnan(known := _known(observations))
    matrix = np.where(holes, model.to_dense(), known)
    for at, kind in observations.types.items():
        matrix[:, at] = np.asarray(kind.decoded(matrix[:, at]), float)
    return Output(pd.DataFrame(matrix), header=False, matrix=matrix, holes=dict(enumerate(holes.T)))


def _known(observations: Observations) -> Array:
    return cell_means(observations.rows, observations.cols, observations.values, observations.shape)


def filled_cells(reading: Reading, model: Model) -> Pairs:
    """The ids of the cells that get a value, in the file's order."""
    table, observations = _fitted(reading, model)
    if isinstance(table, Long):
        holes = np.isnan(table.value.numbers())
        rows, cols = (labels[holes] for labels in table.ids(observations.ids))
    elif table is None:
        rows, cols = (
            own[at] for own, at in zip(observations.ids, np.nonzero(np.isnan(_known(observations))), strict=True)
        )
    else:
        places = np.nonzero(np.isnan(table.matrix()))
        rows, cols = (own[at] for own, at in zip(table.ids(observations.ids), places, strict=True))
    return Pairs((rows, cols), (observations.names[0] or "row", observations.names[1] or "col"), "")


def imputations(reading: Reading, model: Model, n: int, seed: int, censored: Any, expected: bool) -> Output:
    """The input with NA in its holes, and below it `n` joint draws of the whole table."""
    table, observations = _fitted(reading, model)
    assert table is not None
    rounding = _rounding(table, observations, model, censored, not expected)
    draws = fillings(table, lambda rows, cols: model._drawn(rows, cols, n, seed), observations.ids)
    return stacked([Filled(table, filled, rounding) for filled in draws])
