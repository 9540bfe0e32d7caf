"""The model file: a zip of `model.json` and npy arrays. docs/model-file.md specifies it."""

import datetime
import decimal
import json
import math
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from matfill.arrays import Array
from matfill.atomic import replacing
from matfill.errors import InputError
from matfill.limits import require_memory

FORMAT = 2


class Stored(NamedTuple):
    """A record as a file has it."""

    kind: str
    fields: Any


_RECORDS: dict[str, tuple[type, dict[str, str]]] = {}  # by kind: the class, and its attribute for each key


def record[T: type](kind: str, keys: str, **renamed: str) -> Callable[[T], T]:
    """Let a class be saved as a `kind`, with these keys. They are the format, and outlive any name in the code.

    A key is read from the attribute of its own name, with or without a leading underscore, or from the one that
    `renamed` gives. Opening passes it to the constructor. One that a file lacks gets its default there.
    """

    def register(cls: T) -> T:
        _RECORDS[kind] = cls, {name.lstrip("_"): name for name in keys.split()} | renamed
        return cls

    return register


# Types of id that JSON lacks: to JSON, and back. Subclasses come before their bases.
_LABELS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "timestamp": (datetime.datetime, lambda x: x.isoformat(), pd.Timestamp),
    "date": (datetime.date, lambda x: x.isoformat(), datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: x.isoformat(), datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def zone_name(dates: pd.DatetimeIndex) -> str | None:
    """The time zone as text that pandas reads back, whichever library it came from."""
    return pa.timestamp("s", dates.tz).tz


def _encode(value: Any, arrays: list[Array]) -> Any:
    """JSON in which every object is {"type": ..., "value": ...}. Arrays are set aside."""
    kind, content = type(value).__name__, None
    if value is None or isinstance(value, (str, int, float)):
        return value
    elif isinstance(value, np.generic):
        return _encode(value.item(), arrays)
    elif isinstance(value, list):
        return [_encode(each, arrays) for each in value]
    elif isinstance(value, tuple):
        kind, content = "tuple", _encode(list(value), arrays)
    elif isinstance(value, dict):
        content = {key: _encode(each, arrays) for key, each in value.items()}
    elif isinstance(value, np.ndarray):
        kind, content = "array", len(arrays)
        arrays.append(value)
    elif isinstance(value, pd.RangeIndex):
        kind, content = "range", [value.start, value.stop, value.step]
    elif isinstance(value, pd.DatetimeIndex) and value.tz is not None:
        kind, content = "zoned ids", _encode([value.tz_convert(None).to_numpy(), zone_name(value)], arrays)
    elif isinstance(value, pd.Index):
        native = isinstance(value.dtype, np.dtype) and value.dtype != object
        kind, content = "ids", _encode(value.to_numpy() if native else value.tolist(), arrays)
    elif found := next((each for each in _RECORDS.items() if each[1][0] is type(value)), None):
        kind, content = found[0], {key: _encode(getattr(value, name), arrays) for key, name in found[1][1].items()}
    else:
        for name, (cls, to_json, _) in _LABELS.items():
            if isinstance(value, cls):
                return {"type": name, "value": to_json(value)}
        if any(isinstance(value, cls) for cls, _ in _RECORDS.values()):
            raise InputError(f"to be saved, the class {kind} needs a `name` of its own")
        raise InputError(f"an id of type {kind} cannot be saved; use numbers, text, dates or tuples of these")
    return {"type": kind, "value": content}


def _decode(node: Any, array: Callable[[int], Array], upgrade: Callable[[Stored], Any]) -> Any:
    """With `Stored` for each record, as the present format has it."""
    if isinstance(node, list):
        return [_decode(each, array, upgrade) for each in node]
    if not isinstance(node, dict):
        return node
    kind, content = node["type"], node["value"]
    if isinstance(content, dict) and kind != "ids":
        content = {key: _decode(each, array, upgrade) for key, each in content.items()}
    else:
        content = _decode(content, array, upgrade)
    builders: dict[str, Callable[[Any], Any]] = {
        "array": array,
        "tuple": tuple,
        "dict": dict,
        "range": lambda ends: pd.RangeIndex(*ends),
        "zoned ids": lambda parts: pd.DatetimeIndex(parts[0], tz="UTC").tz_convert(parts[1]),
        "ids": lambda labels: pd.Index(labels, tupleize_cols=False),
        **{name: label[2] for name, label in _LABELS.items()},
    }
    return builders[kind](content) if kind in builders else upgrade(Stored(kind, content))


def _built(value: Any) -> Any:
    if isinstance(value, Stored):
        if value.kind not in _RECORDS or not set(value.fields) <= set(_RECORDS[value.kind][1]):
            raise InputError(
                f"the file holds a {value.kind!r} that this matfill does not know. Upgrade it, or if that is a "
                "likelihood of your own, define its class first"
            )
        cls, names = _RECORDS[value.kind]
        return cls(**{names[key].lstrip("_"): _built(each) for key, each in value.fields.items()})
    if isinstance(value, dict):
        return {key: _built(each) for key, each in value.items()}
    return type(value)(map(_built, value)) if isinstance(value, (list, tuple)) else value


def write_archive(path: Path, result: Any) -> None:
    arrays: list[Array] = []
    text = json.dumps({"matfill": FORMAT, "result": _encode(result, arrays)})
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr("model.json", text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, version=(2, 0), allow_pickle=False)


def is_archive(path: Path) -> bool:
    """Whether a file looks like a saved model. Workbooks and packed tables are zips too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)  # has the name of the first member, even if the file is truncated
    return start.startswith(b"PK") and b"model.json" in start


def read_archive(path: Path, wanted: tuple[type, ...], upgrades: dict[int, Callable[[Stored], Any]]) -> Any:
    """One of the `wanted` classes. `upgrades` take the records of each earlier format to the present one's."""
    path.open("rb").close()

    def array(number: int) -> Array:
        with archive.open(f"{number}.npy") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
            require_memory(
                float(math.prod(shape) * dtype.itemsize), f"{path} declares an array of shape {shape}, which"
            )
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)

    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(member.file_size for member in archive.infolist()), f"the contents of {path}")
            header = json.loads(archive.read("model.json"))
            if header["matfill"] > FORMAT:
                raise InputError(
                    f"{path} has format {header['matfill']}, and this matfill reads up to {FORMAT}; upgrade it"
                )
            upgrade = upgrades[header["matfill"]] if header["matfill"] < FORMAT else lambda stored: stored
            result = _built(_decode(header["result"], array, upgrade))
        if not isinstance(result, wanted):
            raise ValueError("it holds something else")
        return result
    except InputError:
        raise
    except Exception as error:  # damage shows as almost any exception of zipfile, json or NumPy
        raise InputError(f"{path} is not a matfill model, or it is truncated or damaged ({error})") from None
