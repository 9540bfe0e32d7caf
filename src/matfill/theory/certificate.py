"""What is proved about a matrix as a solution of the convex problem."""

from dataclasses import dataclass

from matfill.archive import record
from matfill.arrays import Array
from matfill.reprs import Printed


@record("certificate", "optimal gap residual objective penalty dual proved_unique outside_norm reason")
@dataclass(frozen=True, repr=False)
class Certificate(Printed):
    """What `complete_nuclear` or `certify` proved about a matrix.

    Attributes:
        optimal: whether both `gap` and `residual` are within the tolerance.
        gap: the true optimum is at least 1 - gap times `objective`.
        residual: with `penalty=0`, the misfit on the entries relative to their norm. With a penalty it is 0.
        objective: the nuclear norm or, with a penalty, |residual|^2 / 2 + penalty * nuclear norm.
        dual: a number for each entry, in the order given. As a sparse matrix it has spectral norm at most 1
            (within the subspaces, if any). With a penalty it is about the weighted residual over the penalty.
        proved_unique: whether no other matrix is optimal, as far as could be proved. If False, there may be another.
        outside_norm: the dual's norm outside the tangent space, which must be below 1 for that proof.
        reason: the verdict in words.

    Example:
        >>> certificate = matfill.complete_nuclear(np.array([[1, 1, np.nan], [1, 1, 1], [1, 1, 1]])).certificate
        >>> bool(certificate.proved_unique), round(certificate.objective, 3), certificate.dual.shape
        (True, 3.0, (8,))
    """

    optimal: bool
    gap: float
    residual: float
    objective: float
    penalty: float
    dual: Array
    proved_unique: bool
    outside_norm: float
    reason: str

    def __repr__(self) -> str:
        verdict = "optimal and unique" if self.proved_unique else "optimal" if self.optimal else "not shown optimal"
        return (
            f"<Certificate: {verdict}; objective {self.objective:.7g}, "
            f"gap {self.gap:.1e}, residual {self.residual:.1e}; {self.reason}>"
        )
