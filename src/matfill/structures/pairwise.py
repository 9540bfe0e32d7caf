"""Symmetric matrices that are no product of linear factors, and so have fits of their own."""

from matfill.errors import InputError
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling


class Pairwise(Structure):
    """Each entry is a quantity of a pair of things, and the diagonal is no measurement."""

    coupling = Coupling(0, tied=True)

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        raise InputError(
            f"a {type(self).__name__} matrix is no product of linear factors, so it takes no `rank=`. "
            "That of a map is its `dimension=`"
        )
