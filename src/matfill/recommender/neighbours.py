"""The sparse part: ridge regressions of each item on the items most often chosen with it.

With all items as neighbours this is EASE (Steck, WWW 2019). A few hundred lose little, and need no dense matrix.
"""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.cpu.neighbours import Links
from matfill.recommender.events import Histories

# Every item is regressed under each of these ridges, and the blend weighs the three. A ridge is a ratio of noise to
# prior variance, so it need not grow with the data. On seven sets, halving or doubling all three changed little.
_RIDGES = np.array([8.0, 40.0, 250.0])
MIDDLE = 1
_ITEM_POWER = 0.4  # of an item's users, by which its ridge grows; as dropout would, it curbs the popular items
_USER_POWER = 0.3  # of a user's items, by which that user's weight falls, since a long history has many idle pairs
# Each item has between so many neighbours, as far as a budget for all items allows. 400 did no better than 256.
_FEWEST, _MOST, _LINKS = 64, 256, 6_000_000
_PER_USER = 32  # neighbours for each of an item's users at most, since few users cannot tell many weights
_PRODUCTS = 256  # that a rare item keeps with commoner ones; eight times as many gained nothing


@record("neighbours", "indptr items weights mass")
@dataclass(frozen=True)
class Neighbours:
    """Each item's neighbours in compressed-row form, with a row of `weights` for each ridge.

    The weight of i for j is about that of j for i, times the `mass` of j over that of i.
    An item without events has no mass.
    """

    indptr: Array
    items: Array
    weights: Array
    mass: Array

    @classmethod
    def fit(cls, engine: Engine, histories: Histories) -> Neighbours:
        sizes, popularity = np.maximum(histories.sizes, 1), np.maximum(histories.popularity, 1)
        weight = sizes**-_USER_POWER
        weight *= sizes.sum() / (weight @ sizes)
        ridges = np.outer(popularity**_ITEM_POWER, _RIDGES)
        afforded = np.clip(_LINKS // np.count_nonzero(histories.popularity), _FEWEST, _MOST)
        most = np.column_stack([np.minimum(afforded, _PER_USER * popularity), np.full(histories.width, _PRODUCTS)])
        cosine = (popularity**-0.5).astype(np.float32)
        found = engine.regress_on_neighbours(histories.links(weight), ridges, cosine, most)
        return cls(*found, ((popularity + ridges[:, MIDDLE]) * (histories.popularity > 0)).astype(np.float32))

    @property
    def fitted(self) -> Array:
        return self.mass > 0

    def links(self, ridges: int | slice) -> Links:
        return Links(self.indptr, self.items, self.weights[ridges])

    def widened(self, width: int) -> Neighbours:
        """With more items, which have no neighbours."""
        more = 0, width - len(self.mass)
        return Neighbours(np.pad(self.indptr, more, "edge"), self.items, self.weights, np.pad(self.mass, more))
