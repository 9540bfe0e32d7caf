"""The model file: a zip of `model.json` and npy arrays. docs/model-file.md specifies it."""

import dataclasses
import datetime
import decimal
import enum
import json
import math
import uuid
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.io.write import replacing
from matfill.limits import require_memory

FORMAT = 1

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


def _encode(value: Any, arrays: list[Array]) -> Any:
    """JSON in which every object is {"type": ..., "value": ...}. Arrays are set aside."""
    kind, content = type(value).__name__, None
    if isinstance(value, enum.Enum):
        content = value.value
    elif value is None or isinstance(value, (str, int, float)):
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
    elif isinstance(value, pd.Index):
        native = isinstance(value.dtype, np.dtype) and value.dtype != object
        kind, content = "ids", _encode(value.to_numpy() if native else value.tolist(), arrays)
    elif dataclasses.is_dataclass(value) and type(value).__module__.startswith("matfill."):
        content = {field.name: _encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
    else:
        for name, (cls, to_json, _) in _LABELS.items():
            if isinstance(value, cls):
                return {"type": name, "value": to_json(value)}
        raise InputError(f"an id of type {kind} cannot be saved; use numbers, text, dates or tuples of these")
    return {"type": kind, "value": content}


def _decode(node: Any, array: Callable[[int], Array], classes: dict[str, type]) -> Any:
    if isinstance(node, list):
        return [_decode(each, array, classes) for each in node]
    if not isinstance(node, dict):
        return node
    kind, content = node["type"], node["value"]
    if isinstance(content, dict) and (kind == "dict" or kind in classes):
        return classes.get(kind, dict)(**{key: _decode(each, array, classes) for key, each in content.items()})
    builders: dict[str, Callable[[Any], Any]] = {
        "array": array,
        "tuple": tuple,
        "range": lambda ends: pd.RangeIndex(*ends),
        "ids": lambda labels: pd.Index(labels, tupleize_cols=False),
    }
    build = builders.get(kind) or classes.get(kind) or _LABELS[kind][2]
    return build(_decode(content, array, classes))


def write_archive(path: Path, result: Any) -> None:
    arrays: list[Array] = []
    text = json.dumps({"matfill": FORMAT, "result": _encode(result, arrays)})
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr("model.json", text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, version=(2, 0), allow_pickle=False)


def read_archive(path: Path, classes: Sequence[type]) -> Any:
    """Only `classes` are ever built."""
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
            return _decode(header["result"], array, {cls.__name__: cls for cls in classes})
    except InputError:
        raise
    except Exception as error:  # damage shows as almost any exception of zipfile, json or NumPy
        raise InputError(f"{path} is not a matfill model, or it is truncated or damaged ({error})") from None
