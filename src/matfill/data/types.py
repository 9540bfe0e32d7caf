"""What kind of values a table's column holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array

EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)


@record("column type", "kind levels zone")
@dataclass(frozen=True, eq=False)
class ColumnType:
    """Entries are always numbers. A label's is its position in `levels`, and a date's is the days since 1970 in UTC.

    Attributes:
        kind: "number", "count", "category", "ordinal" or "date".
        zone: a date's time zone.
    """

    kind: str = "number"
    levels: pd.Index | None = None
    zone: str | None = None

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "count")

    def decoded(self, values: Array) -> Any:
        """The labels or dates that these entries stand for, with None for NaN. Numbers stay as they are."""
        if self.levels is not None:
            codes = np.clip(np.rint(np.nan_to_num(values)), 0, len(self.levels) - 1).astype(int)
            return np.where(np.isnan(values), None, self.levels.to_numpy(object)[codes])
        if self.kind != "date":
            return values
        dates = pd.to_datetime(np.rint(np.where(np.isfinite(values), values, np.nan) * 86400), unit="s")
        return dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates


NUMBER = ColumnType()
