"""Where a fit's entries are: here in memory, or on a cluster (`partitioning.Partitioned`)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.engine.workers import Workers
from matfill.fitting.prepare.axes import Arrangement, Loading, arrange
from matfill.likelihoods.columns import Link

R = TypeVar("R")


class Source(Protocol):
    """Entries in one or more parts, numbered through the parts in order."""

    @property
    def sample(self) -> Observations:
        """All of the ids, and all of the entries if they are `local`."""

    @property
    def local(self) -> bool: ...

    @property
    def sizes(self) -> list[int]:
        """Of the parts."""

    @property
    def counts(self) -> tuple[Array, Array]:
        """The entries of each id."""

    def map(self, function: Callable[..., R], *args: Any) -> list[R]:
        """`function(part, *args)` for each part, as `Observations` with all of the ids."""

    def arranged(self, link: Link, loading: Loading, workers: Workers) -> Arrangement: ...


@dataclass(frozen=True)
class InMemory:
    sample: Observations
    covariate: Array | None = None  # one for each entry

    local = True

    @property
    def sizes(self) -> list[int]:
        return [len(self.sample)]

    @property
    def counts(self) -> tuple[Array, Array]:
        height, width = self.sample.shape
        return np.bincount(self.sample.rows, minlength=height), np.bincount(self.sample.cols, minlength=width)

    def map(self, function: Callable[..., R], *args: Any) -> list[R]:
        return [function(self.sample, *args)]

    def arranged(self, link: Link, loading: Loading, workers: Workers) -> Arrangement:
        return arrange(self.sample, link.forward(self.sample, loading.logit), loading, workers, self.covariate)
