"""What delimited text and a worksheet have in common: a grid of cells, as text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from matfill.errors import InputError, count


class Page(Protocol):
    """The text or worksheet that a grid was read from."""

    note: str  # how it was read

    @property
    def separator(self) -> str | None:
        """None for a worksheet."""

    def line(self, record: int) -> int:
        """Where a record of the grid's body is, from 1."""


class Ragged(NamedTuple):
    """A line that has another number of cells than the table's `width`."""

    line: int
    cells: list[str]
    width: int
    separator: str

    def error(self) -> InputError:
        return InputError(
            f"line {self.line} has {count(len(self.cells), 'cell')}, but the table has {self.width} columns. "
            f"Correct the line, or set `separator=` if it is not {self.separator!r}"
        )


@dataclass(frozen=True)
class Grid:
    """`body` holds the records of the table's width, `above` all before those, and `below` the first after them."""

    page: Page
    body: pa.Table
    above: list[list[str]] = field(default_factory=list)
    below: Ragged | None = None

    def sample(self, start: int, stop: int) -> list[list[str]]:
        """Some records of the body, without padding."""
        chunks = [chunk for cells in self.body.slice(start, stop - start).columns for chunk in cells.chunks]
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(chunks or [pa.array([], pa.string())])).fill_null("")
        return cells.to_numpy(zero_copy_only=False).reshape(self.body.num_columns, -1).T.tolist()


@dataclass(frozen=True)
class Placement:
    """Where a sheet lies on its page.

    Attributes:
        first: the record of the grid's body that is the sheet's first row.
        columns: the position in the grid of each of the sheet's columns.
        around: what else the page holds, such as "a title".
    """

    page: Any
    first: int
    columns: list[int]
    around: list[str]
