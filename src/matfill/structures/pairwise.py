"""Symmetric matrices that are no product of linear factors, and so have fits of their own."""

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling


def refuse(observations: Observations, wrong: Array, rule: str) -> None:
    """Raise `InputError` for the first entry that is `wrong`, which breaks the `rule`."""
    if wrong.any():
        entry = int(wrong.argmax())
        raise InputError(f"the data have {observations.values[entry]:g} at {observations.place(entry)}, but {rule}")


class Pairwise(Structure):
    """Each entry is a quantity of a pair of things, and the diagonal is no measurement."""

    coupling = Coupling(0, tied=True)

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        raise InputError(
            f"a {type(self).__name__} matrix is no product of linear factors, so it takes no `rank=`. "
            "For distances, give the `dimension=` of the map"
        )
