"""From a path, a pipe or an archive to bytes of a known format, and from bytes to text."""

import codecs
import importlib
import io
import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from compression import lzma, zstd
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from matfill.errors import InputError, some
from matfill.limits import require_memory

PARQUET, FEATHER, JSON_LINES = (".parquet", ".pq"), (".feather", ".arrow", ".ipc"), (".jsonl", ".ndjson")
WORKBOOKS, MATRICES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".npy", ".mtx")
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstd"}  # each with its module
_READ = *PARQUET, *FEATHER, *JSON_LINES, *WORKBOOKS, *MATRICES, ".dta", *COMPRESSED, ".zip"
_NOT_READ = {
    "JSON, but not JSON Lines": ".json",
    "HTML or XML": ".html .htm .xml",
    "an SPSS file": ".sav .zsav .por",
    "a SAS file": ".sas7bdat .xpt",
    "an R data file": ".rds .rda .rdata",
    "a MATLAB file": ".mat",
    "HDF5 or NetCDF": ".h5 .hdf5 .hdf .h5ad .nc",
    "a Python pickle": ".pkl .pickle",
    "an archive of NumPy arrays": ".npz",
    "a database": ".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf",
    "ARFF": ".arff",
    "ORC": ".orc",
    "Avro": ".avro",
    "an Apple Numbers document": ".numbers",
    "a PDF": ".pdf",
    "a word processor's document": ".doc .docx .odt .rtf",
    "a tar, 7z or rar archive": ".tar .tgz .7z .rar",
    "a saved model": ".matfill",
}
_FOREIGN = {suffix: name for name, suffixes in _NOT_READ.items() for suffix in suffixes.split()}
# How each format begins, for a pipe and for a file whose name does not say.
_SIGNATURES = {
    rb"\x1f\x8b": ".gz",
    rb"BZh\d1AY": ".bz2",
    rb"\xfd7zXZ": ".xz",
    rb"\x28\xb5\x2f\xfd": ".zst",
    rb"PK\x03\x04": ".zip",
    rb"PAR1\x15": ".parquet",
    rb"ARROW1\x00": ".feather",
    rb"\xd0\xcf\x11\xe0": ".xls",
    rb"\x93NUMPY": ".npy",
    rb"%%MatrixMarket": ".mtx",
    rb"<stata_dta>": ".dta",
    rb'\{\s*"[^\n]*\}\s*\n\{': ".jsonl",
    rb'\{\s*"|\[\s*[{[]': ".json",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": ".html",
    rb"%PDF-": ".pdf",
    rb"\$FL[23]@": ".sav",
    rb"\x89HDF": ".h5",
    rb"SQLite format": ".sqlite",
}
_BYTE_ORDERS = "utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"  # UTF-32's mark begins with UTF-16's
_UNPACKING = EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError
_DAMAGE = *_UNPACKING, ValueError, OSError, struct.error, pa.ArrowException
_OPENED: ContextVar[dict[Path, Source] | None] = ContextVar("opened", default=None)


@dataclass(frozen=True)
class Source:
    """`kind` is the suffix that the format usually has. `data` is a path if a library can read that by itself."""

    kind: str
    data: Path | bytes

    def read(self) -> bytes:
        return self.data.read_bytes() if isinstance(self.data, Path) else self.data

    def file(self) -> Any:
        return str(self.data) if isinstance(self.data, Path) else io.BytesIO(self.data)


def file_kind(path: Path) -> str:
    """The suffix in lower case, without that of compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSED else name.suffix


def compressed(file: Any, suffix: str, mode: str) -> IO[bytes]:
    """A binary file that packs or unpacks as `suffix` says."""
    level = {"compresslevel": 6} if suffix == ".gz" else {}  # as the gzip program; Python's 9 is far slower
    return importlib.import_module(f"compression.{COMPRESSED[suffix]}").open(file, mode, **level)


def _unzipped(source: Source) -> Source:
    with zipfile.ZipFile(source.file()) as archive:
        names = archive.namelist()
        if "xl/workbook.xml" in names or "content.xml" in names:
            return Source(".xlsx" if "xl/workbook.xml" in names else ".ods", source.data)
        # Without folders, and without what macOS adds.
        members = [each for each in archive.infolist() if not re.search(r"/$|(^|/)\.\w|(^|/)\._", each.filename)]
        if len(members) != 1:
            raise InputError(f"a zip must hold one file, but this has {some(names) or 'none'}; unpack it first")
        if members[0].flag_bits & 1:
            raise InputError("the zip has a password; unpack it first")
        require_memory(members[0].file_size, members[0].filename)
        return _unpacked(Path(members[0].filename), archive.read(members[0]))


def _unpacked(name: Path, data: Path | bytes) -> Source:
    kind = name.suffix.lower()
    if kind not in _READ:
        with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
            start = file.read(2**20)
        signed = next((suffix for pattern, suffix in _SIGNATURES.items() if re.match(pattern, start)), kind)
        kind = kind if kind in _FOREIGN and signed != ".jsonl" else signed
    if kind in _FOREIGN:
        raise InputError(f"this is {_FOREIGN[kind]}, which matfill does not read; save the table as CSV or Parquet")
    if kind in COMPRESSED:
        with compressed(Source(kind, data).file(), kind, "rb") as file:
            return _unpacked(Path(name.stem) if name.suffix.lower() == kind else name, file.read())
    return _unzipped(Source(kind, data)) if kind == ".zip" else Source(kind, data)


def opened(path: Path) -> Source:
    """The contents of a file, a folder of Parquet files, a pipe, or standard input if the path is `-`."""
    known = _OPENED.get()
    known = {} if known is None else known
    if path in known:
        return known[path]
    if str(path) == "-":
        known[path] = _unpacked(path, sys.stdin.buffer.read())
    elif path.is_dir():
        known[path] = Source(".parquet", path)
    else:
        known[path] = _unpacked(path, path if path.is_file() else path.read_bytes())
    return known[path]


def title(path: Path) -> str:
    """What to call an input in a summary."""
    return "standard input" if str(path) == "-" else path.name


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about it. Within the block, a pipe can be read more than once."""
    if str(path) != "-":
        path.stat()
    token = _OPENED.set({})
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{title(path) if str(path) == '-' else path}: {error}") from None
    finally:
        _OPENED.reset(token)


def decoded(source: Source, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, with any byte order mark, and the encoding it had: that mark's, else `encoding` or UTF-8."""
    data = source.read()
    declared = next((each for each in _BYTE_ORDERS if data.startswith("\ufeff".encode(each))), None)
    try:
        name = declared or codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        if name == "utf-8" and b"\0" in data:
            raise InputError(
                "this is not text, nor another format that matfill reads"
                + f" ({source.kind})" * bool(source.kind)
                + '. If it is UTF-16 without a byte order mark, set `encoding="utf-16-le"`'
            )
        return data if name == "utf-8" and data.isascii() else data.decode(name).encode(), name
    except LookupError:
        raise InputError(f"`encoding=` is {encoding!r}, which is no encoding that Python knows") from None
    except UnicodeDecodeError as error:
        *above, before = re.split(r"\r\n?|\n", data[: error.start].decode(name, "replace"))
        after = re.split(r"\r|\n", data[error.start :][:60].decode(name, "backslashreplace"))[0]
        raise InputError(
            f"line {len(above) + 1} is not {name.upper()}: {before[-40:]}{after}\n"
            'Excel usually saves CSV as Windows-1252, which `encoding="cp1252"` reads. Outside Western Europe and the '
            "Americas it uses others, such as cp1250 (Central Europe), cp1251 (Cyrillic), cp932 (Japan) or gbk (China)"
        ) from None
