"""matfill as a scikit-learn transformer. Needs the `sklearn` extra."""

from typing import Any, Self
from zlib import crc32

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.fitting.complete import complete
from matfill.model import fold_in
from matfill.model.posterior import Posterior
from matfill.model.sampling import draw


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills NaN. Each row given to `transform` is fitted to the columns learned in `fit`, which stay as they are.

    Args:
        rank, max_rank, scale, bounds, loss, threads: as for `complete`; `bounds` names columns by position.
        sample_posterior: draw the values, noise included, rather than fill in their means.
        random_state: seeds the fit and the draws.

    Attributes:
        model_: the fitted `Model`, whose ids are positions.
    """

    def __init__(
        self,
        *,
        rank: int | None = None,
        max_rank: int | None = None,
        scale: bool | str | None = None,
        bounds: Any = "auto",
        loss: str = "auto",
        sample_posterior: bool = False,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.rank, self.max_rank, self.scale, self.bounds, self.loss = rank, max_rank, scale, bounds, loss
        self.sample_posterior, self.random_state, self.threads = sample_posterior, random_state, threads

    def fit(self, X: Any, y: Any = None) -> Self:
        options = {name: getattr(self, name) for name in ("rank", "max_rank", "scale", "bounds", "loss", "threads")}
        self.model_ = complete(self._checked(X, reset=True), seed=self._seed(), **options)
        return self

    def transform(self, X: Any) -> Array:
        return self._imputed(X, 1, self.sample_posterior)[0]

    def sample(self, X: Any, n: int = 5) -> Array:
        """`n` imputations of X, drawn independently, along a new first axis."""
        return self._imputed(X, n, True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _seed(self) -> int:
        state = self.random_state
        return state if isinstance(state, int) else int(check_random_state(state).randint(2**31 - 1))

    def _checked(self, X: Any, reset: bool) -> Array:
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")

    def _imputed(self, X: Any, n: int, drawn: bool) -> Array:
        check_is_fitted(self)
        table = self._checked(X, reset=False)
        filled, holes = np.repeat(table[None], n, axis=0), np.isnan(table)
        lines = np.flatnonzero(holes.any(axis=1))
        if len(lines):
            posterior, (rows, cols) = self._with_rows(table[lines]), np.nonzero(holes[lines])
            cells = rows + posterior.shape[0] - len(lines), cols
            # The rows have a part in the seed, or rows that come one at a time would all get the same draw.
            seed = self._seed() << 32 | crc32(np.nan_to_num(table[lines]).tobytes())
            filled[:, lines[rows], cols] = (
                draw(posterior, *cells, n, True, np.random.default_rng(seed)) if drawn else posterior.values_at(*cells)
            )
        return filled

    def _with_rows(self, table: Array) -> Posterior:
        """Values in columns that the fit found empty are not used, so that no row depends on the others."""
        posterior = fold_in.for_new_rows(self.model_._posterior)
        first = posterior.shape[0]
        posterior = fold_in.with_ids(posterior, [pd.RangeIndex(first, first + len(table)), None])
        rows, cols = np.nonzero(~np.isnan(table) & (posterior.sides[1].counts[: table.shape[1]] > 0))
        if not len(rows):
            return posterior
        return fold_in.extend(posterior, Observations(rows + first, cols, table[rows, cols]), move_known=False)
