"""Reading format 1, which held the classes of its release under their own names."""

from typing import Any

import numpy as np

from matfill.archive import Stored

# The record that each class became, and the keys that were renamed.
_CLASSES: dict[str, tuple[str, dict[str, str]]] = {
    "Ranking": ("ranking", {}),
    "Side": ("side", {"spread": "covariance"}),
    "Warm": ("warm start", {}),
    "Link": ("columns", {}),
    "Info": ("info", {}),
    "Calibration": ("calibration", {"tails": "dropout"}),
    "Scores": ("scores", {"doubt": "variance_weight"}),
    "Tails": ("dropout", {}),
    "Certificate": ("certificate", {}),
    "Encoder": ("encoder", {}),
    "TableEncoder": ("table encoder", {}),
    "RelationEncoder": ("relation encoder", {}),
}


def upgraded(old: Stored) -> Any:
    """A record of format 2, from one of format 1 whose parts have been upgraded."""
    if old.kind == "Status":
        return old.fields
    if old.kind == "Model":
        return _model(old.fields)
    kind, renamed = _CLASSES[old.kind]
    fields = {renamed.get(key, key): value for key, value in old.fields.items()}
    if kind == "calibration":
        fields["scores"] = {renamed.get(hole, hole): scores for hole, scores in fields["scores"].items()}
    return Stored(kind, fields)


def _model(old: dict[str, Any]) -> Stored:
    likelihood = Stored(f"likelihood {old['info'].fields['loss']}", {})
    posterior = {key: old[key] for key in ("sides", "calibration", "mirror", "unit_weight", "seen")}
    posterior["columns"] = Stored("columns", old["link"].fields | {"likelihood": likelihood})
    posterior["has_covariances"] = old["has_posterior"]
    fields = {key: old[key] for key in ("names", "info", "certificate", "penalties")}
    if old["outliers"]:
        *arrays, left_out = old["outliers"]
        keys = "rows", "cols", "value", "expected", "deviations", "weight"
        fields["suspects"] = Stored("suspects", dict(zip(keys, [*arrays, np.where(left_out, 0.0, 1.0)], strict=True)))
    if old["hidden"]:
        fields["withheld"] = Stored("withheld", dict(zip(("rows", "cols", "value"), old["hidden"], strict=True)))
    return Stored("model", {"posterior": Stored("posterior", posterior), **fields})
