"""Testing a structure against its contract."""

import numpy as np

from matfill.errors import InputError
from matfill.reals import require_real
from matfill.structures.base import Parameterization, Structure, bound

_TOLERANCE = 1e-8  # relative: far above the rounding of double precision, and far below a mistake
_TRIAL_SIDE, _TRIAL_RANK = 12, 2  # small, to be quick, and even, so that a skew-symmetric structure has it


def check_parameterization(found: Parameterization, shape: tuple[int, int], rank: int) -> None:
    rng, wanted = np.random.default_rng(0), [(n, rank) for n in shape]
    first, second = rng.standard_normal((2, found.size))
    given = first.copy()
    images = [found.factors(theta) for theta in (given, second, 2 * first - 3 * second)]
    for name, pair in ("factors", images[0]), ("constant", found.constant):
        for factor in () if pair is None else pair:
            require_real(factor, f"the structure's {name}")
        if pair is not None and [np.shape(factor) for factor in pair] != wanted:
            raise InputError(
                f"the structure's {name} have shapes {[np.shape(each) for each in pair]}, but should have {wanted}"
            )
    if not np.array_equal(given, first):
        raise InputError("the structure's factors() overwrites its argument")
    a, b, mixed = (np.concatenate([np.ravel(factor) for factor in image]) for image in images)
    if not np.linalg.norm(mixed - 2 * a + 3 * b) <= _TOLERANCE * np.linalg.norm(mixed):
        raise InputError(
            "the structure's factors() is not linear in theta. "
            "A part that does not depend on theta belongs in `constant`"
        )
    for side, name in enumerate(("dX", "dY")):
        change = [rng.standard_normal(each) * (s == side) for s, each in enumerate(wanted)]
        back = found.adjoint(*(each.copy() for each in change))
        if np.shape(back) != (found.size,):
            raise InputError(f"the structure's adjoint() has shape {np.shape(back)}, but should have {(found.size,)}")
        forward, backward = float(np.sum(images[0][side] * change[side])), float(first @ back)
        if not abs(forward - backward) <= _TOLERANCE * (np.linalg.norm(a) + np.linalg.norm(back)):
            raise InputError(
                f"the structure's adjoint() is not the transpose of factors() in {name}: "
                f"<factors(theta), {name}> is {forward:.6g}, but <theta, adjoint({name})> is {backward:.6g}"
            )


def check_structure(structure: Structure, shape: tuple[int, int] | None = None, rank: int | None = None) -> None:
    """Test a structure against its contract, on random parameters.

    Args:
        structure: the one to test.
        shape: of the matrix. Without it, a small square is tried, and the structure's own factors may then correct it.
        rank: by default the structure's own, or 2.

    Raises:
        InputError: unless the factors have the right shapes and are linear, `factors` leaves its argument alone, and
            `adjoint` is its transpose.

    Example:
        >>> matfill.check_structure(matfill.SkewSymmetric(), (5, 5), rank=4)
    """
    rank = rank or structure.rank or _TRIAL_RANK
    if shape is None:
        shape = (structure.heights[0] or _TRIAL_SIDE, structure.heights[1] or _TRIAL_SIDE)
        found = bound(structure, shape, rank)
        x, y = found.factors(np.zeros(found.size))
        shape = len(x), len(y)
    check_parameterization(bound(structure, shape, rank), shape, rank)
