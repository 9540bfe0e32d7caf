"""Row and column ids: from labels to positions."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data.dates import AmbiguousDates, dated, dated_like
from matfill.errors import InputError, count, show, some, warn

_KINDS = {
    "string": "text",
    "integer": "numbers",
    "floating": "numbers",
    "mixed-integer-float": "numbers",
    "datetime64": "dates",
    "datetime": "dates",
    "date": "dates",
    "boolean": "booleans",
    "bytes": "bytes",
    "period": "periods",
}


def as_index(labels: Any) -> pd.Index:
    """Any one-dimensional collection of labels, or a single label, as a flat index."""
    if isinstance(labels, pd.MultiIndex):
        return labels.to_flat_index()
    if not isinstance(labels, (np.ndarray, list, range, pd.Series, pd.Index)):
        if hasattr(labels, "__arrow_c_stream__") or hasattr(labels, "__arrow_c_array__"):
            labels = labels.to_pandas()
        else:
            labels = list(labels) if pd.api.types.is_list_like(labels) else [labels]
    if isinstance(labels, np.ndarray) and labels.ndim != 1:
        if labels.ndim:
            raise InputError(f"ids must be one-dimensional, but these have shape {labels.shape}")
        labels = labels.reshape(1)
    index = pd.Index(labels, tupleize_cols=False, copy=False)
    if isinstance(index, pd.CategoricalIndex):
        return index
    return index.infer_objects(copy=False) if index.dtype == object else index


def plain(ids: pd.Index) -> pd.Index:
    """Distinct ids in the simplest type that holds them, whatever container they came in."""
    if isinstance(ids, (pd.RangeIndex, pd.DatetimeIndex, pd.PeriodIndex)):
        return ids
    if ids.dtype.kind == "U" or isinstance(ids.dtype, pd.StringDtype):  # a list of them would be slow
        return ids.astype(str)
    if isinstance(ids.dtype, pd.api.extensions.ExtensionDtype):
        ids = pd.Index(ids.tolist(), tupleize_cols=False, name=ids.name)
    return ids.astype(np.int64) if ids.dtype.kind in "iu" and ids.dtype != np.uint64 else ids


def kind(ids: pd.Index) -> str:
    values = ids.categories if isinstance(ids, pd.CategoricalIndex) else ids
    return _KINDS.get(values.inferred_type, "mixed")


def order(ids: pd.Index) -> Array:
    """The permutation that sorts ids, also where their types cannot be compared."""
    try:
        return np.asarray(ids.argsort())
    except TypeError:
        return np.argsort([f"{type(label).__name__} {label!r}" for label in ids])


def cell_keys(rows: Array, cols: Array, width: int) -> Array:
    """Each cell's position in the flattened matrix, which 32 bits may not hold."""
    return rows.astype(np.int64) * width + cols


def cell_means(rows: Array, cols: Array, values: Array, shape: tuple[int, int]) -> Array:
    """Entries as a dense matrix with NaN in its holes. A repeated cell gets its mean."""
    keys, size = cell_keys(rows, cols, shape[1]), shape[0] * shape[1]
    with np.errstate(invalid="ignore"):
        return (np.bincount(keys, values, size) / np.bincount(keys, minlength=size)).reshape(shape)


def occurring(positions: Array, n: int) -> Array:
    """Which of 0 to n - 1 are among `positions`."""
    present = np.zeros(n, bool)
    present[positions] = True
    return present


def renumbered(positions: Array, n: int) -> tuple[Array, Array]:
    """The distinct ones of positions below `n`, in order, and each position's place among those."""
    present = occurring(positions, n)
    places = positions.astype(np.int32) if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[positions]
    return np.flatnonzero(present), places


def factorize(labels: Any, what: str) -> tuple[Array, pd.Index]:
    """Each label's position among the distinct labels, and those labels, sorted."""
    index = as_index(labels)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind == "i" and len(index):
        values = index.to_numpy()
        if values.min() >= 0 and values.max() < max(len(values), 2**16):  # a lookup table beats hashing
            found, codes = renumbered(values, int(values.max()) + 1)
            return codes, pd.Index(found)
    codes, distinct = index.factorize()
    if (codes < 0).any():
        raise InputError(f"the {what} id of entry {int(codes.argmin())} is missing")
    distinct = plain(as_index(distinct))
    sorter = order(distinct)
    return np.argsort(sorter).astype(np.int32)[codes], distinct[sorter]


def as_axis(labels: pd.Index) -> pd.Index:
    """A frame's ids, with dates as dates. Text whose day and month could be swapped stays text, with a warning."""
    try:
        return dated(labels)
    except AmbiguousDates as error:
        warn(f"the ids are taken for text, since {error}")
        return labels


def relabelled(codes: Array, old: pd.Index, new: pd.Index) -> tuple[Array, pd.Index]:
    """The result of `factorize`, after its `old` ids have been turned into `new` ones."""
    if new is old:
        return codes, old
    recoded, found = factorize(new, "given")
    return recoded[codes], found


def repeats_an_hour(labels: pd.Index) -> bool:
    """Whether local times occur twice only as they do when clocks go back: in the small hours of one day a year."""
    if not isinstance(labels, pd.DatetimeIndex) or labels.tz is not None or labels.is_unique or labels.hasnans:
        return False
    again = labels[labels.duplicated()]
    days, hourly = again.normalize().unique(), len(labels.unique()) > len(labels.normalize().unique())
    return bool(hourly and again.is_unique and days.year.is_unique and again.hour.isin([23, 0, 1, 2, 3]).all())


def distinct(labels: Any, what: str) -> pd.Index:
    """The labels along one edge of a table, each of which must name one row or column."""
    ids = as_index(labels)
    if ids.hasnans:
        raise InputError(f"{what} {int(ids.isna().argmax())} has no id")
    if not ids.is_unique:
        raise InputError(f"more than one {what} has the id {some(ids[ids.duplicated()].unique())}")
    return plain(ids)


def positions(labels: pd.Index, wanted: pd.Index, option: str) -> Array:
    """Where each of the data's ids is among the labels of an option, which must have them all, once."""
    found = np.asarray(distinct(dated_like(labels, wanted), f"entry of `{option}=`").get_indexer(wanted))
    if (found < 0).any():
        raise InputError(f"`{option}=` is aligned with the data by label, but lacks {some(wanted[found < 0])}")
    return found


def aligned(given: Any, index: pd.Index | None, option: str) -> Any:
    """One value for each row of a frame with this index. A series is aligned by label, and all else is in order."""
    if not isinstance(given, pd.Series):
        return given
    index = pd.RangeIndex(len(given)) if index is None else index
    return given if given.index.equals(index) else given.iloc[positions(given.index, index, option)]


def report_lookalikes(labels: pd.Index, noun: str) -> None:
    """Warn of ids that differ only in letter case, spacing or the coding of accents. They stay distinct."""
    if kind(labels) == "text":
        plain = pc.utf8_lower(pc.utf8_normalize(pa.array(labels, pa.large_string()), "NFKC"))
        keys = pd.Index(pc.replace_substring_regex(plain, r"\s", "").to_pandas())
        if (alike := keys.duplicated(keep=False)).any():
            listed = some(labels[alike][keys[alike].argsort(kind="stable")], 4)
            warn(f"{count(int(alike.sum()), noun)} differ only in case or spacing, and are kept apart: {listed}")


def locate(ids: pd.Index, labels: Any, what: str) -> Array:
    """Each label's position in `ids`, or -1. Labels of another type are a mistake rather than new ids."""
    ids = dated(ids) if kind(ids) == "dates" else ids  # an earlier release's model may hold them as objects
    index = dated_like(as_index(labels), ids)
    if len(index) and len(ids) and kind(ids) != "mixed" and kind(ids) != kind(index) and not index.hasnans:
        stranger = next((each for each in index if kind(dated_like(as_index([each]), ids)) != kind(ids)), index[0])
        raise InputError(
            f"the {what} ids are {kind(ids)}, such as {show(ids[0])}, but {show(stranger)} is not; "
            "convert one to the other's type"
        )
    if index.hasnans:
        raise InputError(f"the {what} id at position {int(index.isna().argmax())} is missing")
    if len(index) > len(ids) and isinstance(index.dtype, pd.StringDtype):  # pandas would make an object of each
        codes, labels = index.factorize()
        return np.asarray(ids.get_indexer(labels))[codes]
    return np.asarray(ids.get_indexer(index))
