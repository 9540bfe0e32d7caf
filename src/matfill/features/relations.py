"""Side information about pairs of ids: similarities, distances and graphs.

Each becomes a kernel, and the kernel's leading eigenvectors become features. A regression on those is
a Gaussian process: ids that are alike are expected to have like vectors.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show
from matfill.frames.columns import typed_ids
from matfill.frames.containers import is_sparse
from matfill.frames.layout import Wide, arrange, without_blank_records
from matfill.frames.sheet import Sheet, as_pandas, from_frame, is_frame
from matfill.linalg.spectral import orthonormal
from matfill.reals import require_real

_MOST = 192  # eigenvectors. Each is a feature, so more cost time in every sweep, and fewer lose fine detail
_BANDS = 4, 16, 64  # each band of the spectrum learns its own strength, and so how smooth the effect is
_DENSE = 600  # ids up to which the eigenvectors are exact
_SPARE, _ROUNDS = 16, 8  # further vectors, and rounds of subspace iteration, so that the last ones converge too
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue. Features are divided by an eigenvalue's root, which amplifies rounding
_DIAGONAL = 0.1  # of the typical distance. A diagonal above it is no rounding, and suggests a similarity


class Relation:
    """`matrix` relates each of `ids` to each of `others`."""

    kind: str
    matrix: Any
    ids: pd.Index
    others: pd.Index
    _labelled = True
    _from_text = False

    def aligned(self, known: pd.Index, option: str) -> Relation:
        """With ids of the data's type."""
        if not self._labelled and (known.dtype.kind != "i" or known.min() < 0 or known.max() >= len(self.others)):
            raise InputError(
                f"`{option}=`: this {self.kind} has no ids, "
                f"so the data's must be positions below {len(self.others):,}; give `ids=`, or a frame"
            )
        other = copy(self)
        other.ids, other.others = (
            typed_ids(each.astype(str), known)
            if self._from_text or ids.kind(each) == "text" != ids.kind(known)
            else each
            for each in (self.ids, self.others)
        )
        return other

    def kernel(self, width: float) -> Any:
        return self.matrix

    def width(self) -> float:
        return 1.0


class _Square(Relation):
    def __init__(self, matrix: Any, ids: Any = None) -> None:
        self._read(matrix, ids)
        own = self.others.astype(str).get_indexer(self.ids.astype(str))
        values = self.matrix.data if is_sparse(self.matrix) else self.matrix
        if not np.isfinite(values).all():
            raise InputError(f"a {self.kind} matrix must hold only finite numbers")
        self._check(
            np.asarray(self.matrix[np.flatnonzero(own >= 0), own[own >= 0]]).ravel()
            if (own >= 0).any()
            else np.zeros(0),
            values,
        )

    def _read(self, matrix: Any, labels: Any) -> None:
        if labels is None and (isinstance(matrix, Sheet) or is_frame(matrix)):
            sheet = matrix if isinstance(matrix, Sheet) else from_frame(matrix)
            keyed = sheet.index is None and len(sheet.columns) == len(sheet) + 1
            table = arrange(sheet, layout="wide", row=sheet.columns[0].name if keyed else None)
            assert isinstance(table, Wide)
            self._from_text, self._labelled = sheet.from_text, sheet.header
            rows, cols = table.ids()
            self.matrix, self.ids, self.others = (
                table.matrix(),
                ids.distinct(
                    cols if table.row is None and sheet.index is None and len(rows) == len(cols) else rows, "row"
                ),
                ids.distinct(cols, "column"),
            )
            return
        require_real(matrix, f"a {self.kind} matrix")
        self.matrix = matrix.tocsr().astype(float) if is_sparse(matrix) else np.array(matrix, float)
        shape = self.matrix.shape
        if len(shape) != 2 or shape[0] != shape[1] or (labels is not None and len(labels) != shape[0]):
            raise InputError(f"a {self.kind} matrix is square, with one row for each id, but this has shape {shape}")
        self._labelled = labels is not None
        self.ids = self.others = pd.RangeIndex(shape[0]) if labels is None else ids.distinct(labels, "row")

    def _check(self, diagonal: Array, values: Array) -> None:
        raise NotImplementedError


class Similarity(_Square):
    """How alike each two ids are. Pass it as `row_features=` or `col_features=`.

    Args:
        matrix: a square frame labelled by id, or an array or sparse matrix. It may be slightly asymmetric or
            indefinite. For new ids, a frame may have just their rows.
        ids: of an array's rows and columns. By default they are positions.

    Raises:
        InputError: if an array is not square, a number is not finite, or the diagonal is not positive.

    Example:
        >>> alike = matfill.Similarity(0.5 + 0.5 * np.eye(8), ids=table.columns)
        >>> matfill.complete(table, col_features=alike).shape
        (60, 8)
    """

    kind = "similarity"

    def _check(self, diagonal: Array, values: Array) -> None:
        if len(diagonal) and not diagonal.any():
            raise InputError(
                "this matrix has a zero diagonal, so it is a distance, not a similarity; use matfill.Distance"
            )
        if (diagonal <= 0).any():
            raise InputError(f"every id must be similar to itself, but the diagonal has {diagonal.min():g}")


class Distance(_Square):
    """How far apart each two ids are. Their similarity is exp(-distance / median distance).

    Args:
        matrix, ids: as for `Similarity`, but not sparse.

    Raises:
        InputError: if an array is not square, a number is negative or not finite, or the diagonal is far from zero.

    Example:
        >>> apart = matfill.Distance(np.abs(np.arange(60) - np.arange(60)[:, None]))
        >>> matfill.complete(table, row_features=apart).shape
        (60, 8)
    """

    kind = "distance"

    def _check(self, diagonal: Array, values: Array) -> None:
        if is_sparse(self.matrix):
            raise InputError(
                "a sparse matrix would put most pairs at distance 0; give all distances, or use matfill.Graph"
            )
        if values.min() < 0 or (len(diagonal) and np.median(diagonal) > _DIAGONAL * np.median(values) > 0):
            raise InputError(
                "distances are at least 0, and 0 on the diagonal. This looks like a similarity; use matfill.Similarity"
            )

    def width(self) -> float:
        return float(np.median(self.matrix[self.matrix > 0])) if self.matrix.any() else 1.0

    def kernel(self, width: float) -> Any:
        return np.exp(-self.matrix / width)


class Graph(Relation):
    """Undirected links between ids that are expected to be alike. Pass it as `row_features=` or `col_features=`.

    Args:
        edges: pairs of ids, a frame of two id columns and optional weights, or a sparse adjacency matrix.

    Raises:
        InputError: if the edges have none of these forms, or a weight is negative.

    Example:
        >>> chain = matfill.Graph([(row, row + 1) for row in range(59)])
        >>> matfill.complete(table, row_features=chain).shape
        (60, 8)
    """

    kind = "graph"

    def __init__(self, edges: Any) -> None:
        import scipy.sparse

        if is_sparse(edges):
            require_real(edges, "an adjacency matrix")
            if edges.shape[0] != edges.shape[1]:
                raise InputError(f"an adjacency matrix is square, but this has shape {edges.shape}")
            links, self.ids, self._labelled = (
                scipy.sparse.csr_array(edges, dtype=float),
                pd.RangeIndex(edges.shape[0]),
                False,
            )
        else:
            sheet = (
                without_blank_records(edges)
                if isinstance(edges, Sheet)
                else from_frame(as_pandas(edges) if is_frame(edges) else pd.DataFrame(list(edges)))
            )
            if not len(sheet) or len(sheet.columns) not in (2, 3):
                raise InputError("a graph is a list of edges, each two ids and an optional weight")
            self._from_text = sheet.from_text
            ends = [column.labels().astype(str) if sheet.from_text else column.labels() for column in sheet.columns[:2]]
            codes, self.ids = ids.factorize(ends[0].append(ends[1]), "node")
            weights = sheet.columns[2].numbers() if len(sheet.columns) == 3 else np.ones(len(sheet))
            links = scipy.sparse.csr_array((weights, tuple(codes.reshape(2, -1))), (len(self.ids),) * 2)
        if not (links.data >= 0).all():
            raise InputError(
                f"an edge's weight is a number of at least 0, not {show(links.data[np.argmin(links.data >= 0)])}"
            )
        self.matrix, self.others = links.maximum(links.T).tocsr(), self.ids


def _eigenvectors(kernel: Any, rng: np.random.Generator) -> tuple[Array, Array]:
    """The leading positive ones of a symmetric matrix, with their values."""
    n = kernel.shape[0]
    basis = np.eye(n) if n <= _DENSE else rng.standard_normal((n, _MOST + _SPARE))
    for _ in range(0 if n <= _DENSE else _ROUNDS):
        basis = orthonormal(kernel @ basis)
    values, vectors = np.linalg.eigh(basis.T @ (kernel @ basis))
    keep = np.flatnonzero(values > _NEGLIGIBLE * values.max())[::-1][:_MOST]
    return values[keep], basis @ vectors[:, keep]


def _normalised(matrix: Any, rows: Array, cols: Array) -> Any:
    return matrix.multiply(rows[:, None]).multiply(cols).tocsr() if is_sparse(matrix) else matrix * rows[:, None] * cols


@record("relation encoder", "kind anchors scale width projection")
@dataclass(frozen=True)
class RelationEncoder:
    """An id's features are its kernel row against `anchors`, times `projection`. So a new id needs only that row."""

    kind: str
    anchors: pd.Index
    scale: Array  # normalises the kernel
    width: float
    projection: Array

    @classmethod
    def fit(cls, relation: Relation, rng: np.random.Generator) -> RelationEncoder:
        anchors = (
            relation.ids[relation.ids.isin(relation.others)].sort_values()
            if ids.kind(relation.ids) != "mixed"
            else relation.ids
        )
        if len(anchors) < 2:
            raise InputError(f"the rows and the columns of a {relation.kind} matrix must name the same ids")
        width = relation.width()
        kernel = relation.kernel(width)[relation.ids.get_indexer(anchors)][:, relation.others.get_indexer(anchors)]
        kernel = (kernel + kernel.T) / 2
        if relation.kind == "graph":  # adding the mean degree keeps small islands from being the leading eigenvectors
            import scipy.sparse

            degree = np.asarray(kernel.sum(axis=1)).ravel()
            width = float(degree.mean()) or 1.0
            scale = 1 / np.sqrt(degree + width)
            values, vectors = _eigenvectors(
                scipy.sparse.eye_array(len(anchors)) + _normalised(kernel, scale, scale), rng
            )
            return cls(relation.kind, anchors, scale, width, vectors * np.maximum(values - 1, 0))
        scale = 1 / np.sqrt(kernel.diagonal())
        values, vectors = _eigenvectors(_normalised(kernel, scale, scale), rng)
        return cls(relation.kind, anchors, scale, width, vectors / np.sqrt(values))

    def groups(self, relation: Relation, rows: Array) -> list[Array]:
        """The features of the relation's given rows; those of an average id where a row is -1."""
        cols, there = relation.others.get_indexer(self.anchors), rows[rows >= 0]
        if relation.kind != "graph" and (cols < 0).any():
            raise InputError(
                f"the {self.kind} must relate each id to all those of the fit, "
                f"and lacks {show(self.anchors[cols.argmin()])}"
            )
        kernel, own = relation.kernel(self.width)[there], relation.others.get_indexer(relation.ids[there])
        if relation.kind == "graph":
            scale = 1 / np.sqrt(np.asarray(kernel.sum(axis=1)).ravel() + self.width)
        else:
            diagonal = (
                np.asarray(kernel[np.arange(len(there)), np.maximum(own, 0)]).ravel() if len(there) else np.zeros(0)
            )
            scale = np.where(own >= 0, 1 / np.sqrt(np.where(own >= 0, diagonal, 1)), np.median(self.scale))
        found = _normalised(kernel[:, cols[cols >= 0]], scale, self.scale[cols >= 0]) @ self.projection[cols >= 0]
        features = np.zeros((len(rows), found.shape[1]))
        features[rows >= 0] = found
        if relation.kind != "graph" and len(there):
            features[rows < 0] = found.mean(axis=0)
        return [band for band in np.split(features, _BANDS, axis=1) if band.shape[1]]
