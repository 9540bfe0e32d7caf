"""What `evaluate` finds, as text and JSON."""

import json
import textwrap
from dataclasses import asdict, dataclass, field

import pandas as pd

from matfill.model.info import LEVEL_WITH, PLAIN, Info, compared
from matfill.reprs import Printed

_SHORT = 0.04  # of coverage, by which calibration on a few thousand entries may miss its level
_SPLITS = {
    "entry": "scattered",
    "gap": "mostly long gaps",
    "blackout": "mostly blackouts",
    "block": "the ends of rows or columns",
    "row": "whole rows",
    "col": "whole columns",
    "time": "the latest",
}


@dataclass(frozen=True)
class Errors:
    """`standardised` is the RMSE with each error divided by its column's standard deviation."""

    rmse: float
    median_absolute: float
    standardised: float


@dataclass(frozen=True, repr=False)
class Evaluation(Printed):
    """
    Attributes:
        errors: of "matfill", and of the baselines "offsets" (row and column offsets only) and "column mean",
            on numbers and dates. With a time axis, "interpolation" and "seasonal mean" are there too.
            It is empty if none were held out.
        coverage: the share of held-out values inside their intervals at `level`. None under the logistic
            loss, whose intervals are for a probability, which no yes or no reveals.
        calibration: the coverage at several levels.
        info: of the fit to the remaining entries.
        by_column: each column's `type`, share `missing`, `held_out` entries, errors and `coverage`. Its `error` is the
            RMSE or the share of wrong labels, and `baseline` is the same for its mean or mode.
        misclassified: the share of wrong labels, of "matfill" and of "column mode". It is empty if none were held out.
        labels: how many of the `held_out` entries are labels.
    """

    errors: dict[str, Errors]
    coverage: float | None
    level: float
    calibration: dict[float, float]
    split: str
    held_out: int
    info: Info
    by_column: pd.DataFrame = field(compare=False)
    misclassified: dict[str, float] = field(default_factory=dict)
    labels: int = 0

    @property
    def rmse(self) -> float:
        return self.errors["matfill"].rmse if self.errors else float("nan")

    @property
    def verdict(self) -> str:
        """In words: whether the fills beat the best plain answer, and whether the intervals hold."""
        return " ".join(filter(None, [self._of_numbers(), self._of_labels()]))

    def _of_labels(self) -> str:
        if not self.misclassified:
            return ""
        own, mode = self.misclassified["matfill"], self.misclassified["column mode"]
        better, worse = own < (1 - LEVEL_WITH) * mode, own > (1 + LEVEL_WITH) * mode
        judged = "beat" if better else "lose to" if worse else "are no better than"
        return f"The filled labels {judged} the column's mode: {own:.1%} are wrong, against {mode:.1%}."

    def _of_numbers(self) -> str:
        if not self.errors:
            return ""
        plain = min(filter(self.errors.__contains__, PLAIN), key=lambda name: self.errors[name].standardised)
        text = compared(self.errors["matfill"].standardised, self.errors[plain].standardised, PLAIN[plain])
        if self.errors["matfill"].standardised > (1 + LEVEL_WITH) * self.errors["offsets"].standardised:
            text += " Row and column offsets alone do better, which `rank=0` fits."
        if self.coverage is None:
            return text
        chance = 2 * (self.level * (1 - self.level) / (self.held_out - self.labels)) ** 0.5
        held = f"{self.level:.0%} intervals hold {self.coverage:.1%} of the held-out values"
        return f"{text} {held}" + (
            ", so they are too narrow." if self.coverage < self.level - max(chance, _SHORT) else "."
        )

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: asdict(errors) for name, errors in self.errors.items()}).T

    def to_json(self) -> str:
        table = self.by_column.reset_index(names="column")
        columns = table.astype(object).where(table.notna(), None).to_dict("records")
        return json.dumps({"verdict": self.verdict} | asdict(self) | {"by_column": columns}, indent=2, default=str)

    def heading(self) -> str:
        total = self.held_out + self.info.entries
        return f"Held-out error on {self.held_out:,} of {total:,} entries ({_SPLITS[self.split]})"

    def __repr__(self) -> str:
        lines = [*textwrap.wrap(self.verdict, 100), "", f"{self.heading()}:"]
        if self.errors:
            title = "numbers" if self.labels else ""
            lines.append(f"  {title:24}{'standardised RMSE':>18}{'median absolute':>17}{'RMSE':>11}")
        for name, errors in self.errors.items():
            label = name if name == "matfill" else f"baseline: {name}"
            lines.append(f"  {label:24}{errors.standardised:>18.3f}{errors.median_absolute:>17.4g}{errors.rmse:>11.4g}")
        if self.misclassified:
            lines.append(f"  {'labels':24}{'misclassified':>18}")
        for name, share in self.misclassified.items():
            label = name if name == "matfill" else f"baseline: {name}"
            lines.append(f"  {label:24}{share:>18.1%}")
        return "\n".join(lines)
