"""Matrices without ids: npy and Matrix Market."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matfill.errors import InputError
from matfill.io.source import opened
from matfill.limits import require_memory

_NUMBERS = r"^\s*(?:(?i:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf(?:inity)?))(?:\s+|$))*$"


def _checked(data: bytes) -> bytes:
    """Matrix Market text with Fortran's exponents respelt. SciPy reads a number only up to what it does not know."""
    top = re.match(rb"(?:[ \t]*(?:%.*)?\r?\n)*", data)
    assert top is not None
    body = data[top.end() :].translate(bytes.maketrans(b"dD", b"ee"))
    if not pc.match_substring_regex(pa.scalar(body, pa.large_binary()), _NUMBERS).as_py():
        body = re.sub(rb"(\.\d*)([+-]\d)", rb"\1e\2", body)  # an exponent of three digits has no letter
        for number, line in enumerate(body.splitlines(), top[0].count(b"\n")):
            if not re.match(_NUMBERS.encode(), line):
                shown = data.splitlines()[number].decode(errors="replace")
                raise InputError(f"line {number + 1} holds something other than numbers: {shown[:80]!r}")
    return re.sub(rb"(?i)integer", b"real", top[0], count=1) + body


def read_matrix(path: Path) -> Any:
    source = opened(path)
    if source.kind == ".npy":
        return np.load(source.file(), mmap_mode="r" if isinstance(source.data, Path) else None, allow_pickle=False)
    import scipy.io

    data = _checked(source.read())
    height, width, entries, form, field, _ = scipy.io.mminfo(io.BytesIO(data))
    require_memory(16.0 * (entries if form == "coordinate" else height * width), f"the {height:,} x {width:,} matrix")
    if field == "pattern":
        raise InputError("the file lists positions but no values")
    return scipy.io.mmread(io.BytesIO(data), spmatrix=False)
