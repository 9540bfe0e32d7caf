"""The fits whose files are kept for each format, and the questions that those files must answer as they did.

To add a format's files, run this with that release: `python tests/models/questions.py FORMAT`.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import matfill

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=(30, 2)) @ RNG.normal(size=(2, 10))
NOISY = TRUTH + 0.2 * RNG.normal(size=TRUTH.shape)
DATA = np.where(RNG.random(TRUTH.shape) < 0.8, NOISY, np.nan)
FEATURES = pd.DataFrame({"size": np.append(TRUTH[:, 0], 1.0), "kind": list("ab" * 15 + "a")})
SIMILARITY = pd.DataFrame(np.exp(np.corrcoef(np.column_stack([TRUTH, TRUTH[:, 0]]).T)))
A, B = np.tile(np.triu_indices(6, 1), 12)
WON = RNG.logistic(size=len(A)) < (B - A) / 3 + 0.5 + 3 * np.sin(A - B)
DAYS = pd.Timestamp("2020") + pd.to_timedelta(np.arange(len(A)), "D")

FITS = {
    "features": lambda: matfill.complete(DATA, row_features=FEATURES[:30]),
    "similarity": lambda: matfill.complete(DATA, col_features=matfill.Similarity(SIMILARITY.iloc[:10, :10])),
    "transform": lambda: matfill.complete(np.exp(DATA), transform={0: "log", 1: "log"}, bounds={2: (0, 1e4)}),
    "logistic": lambda: matfill.complete(np.where(np.isnan(DATA), np.nan, DATA > 0), loss="logistic"),
    "hide": lambda: matfill.complete(NOISY, hide=(0, [7, 8, 9])),
    "suspects": lambda: matfill.complete(DATA + 50 * (np.arange(300).reshape(30, 10) == 43), loss="robust"),
    "dropout": lambda: matfill.complete(np.where(np.add.outer(np.arange(30) / 3, np.arange(10)) > 14, np.nan, NOISY)),
    "certificate": lambda: matfill.complete_nuclear(DATA, penalty="auto"),
    "symmetric": lambda: matfill.complete(
        TRUTH.T @ TRUTH + np.tril(DATA[:10] * 0), structure=matfill.PositiveSemidefinite()
    ),
    "home": lambda: matfill.fit_ranking(A, B, WON, home=np.ones(len(A)), time=DAYS),
}


def answers(name, result):
    """Lists of numbers, by question."""
    if isinstance(result, matfill.Ranking):
        found = {
            "table": result.table().drop(columns="last_played"),
            "chances": result.outcome_probabilities(A[:5], B[:5], home=1),
            "next": result.next_matches(2),
            "cycles": result.cycles(),
        }
    else:
        cells = [0, 5, 9, result.shape[0] - 1], [9, 0, 2, 9]
        found = {
            "dense": result.to_dense()[:3],
            "intervals": result.predict_with_interval(*cells),
            "draws": result.sample(*cells, 2),
            "recommended": result.recommend([1, 2], 2),
            "suspects": result.suspects[["row", "col", "value", "expected", "deviations", "left_out"]],
        }
        if name == "certificate":
            found |= {"path": result.path, "dual": [result.certificate.gap, *result.certificate.dual[:5]]}
        elif name != "symmetric":
            sides = {
                "features": {"row_features": FEATURES},
                "similarity": {"col_features": matfill.Similarity(SIMILARITY)},
            }
            new = matfill.Observations([30, 30], [0, 1], [1.0, 1.0])
            found["extended"] = result.extend(new, **sides.get(name, {})).predict_with_interval(30, [2, 3])
            found["next"] = result.next_to_measure(2)
        if name == "hide":
            found["effects"] = [getattr(result.effects(), each) for each in ("mean", "low", "high")]
    return {question: np.asarray(answer, float).ravel().tolist() for question, answer in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, recorded = Path(__file__).with_name(sys.argv[1]), {}
    folder.mkdir(exist_ok=True)
    for name, fit in FITS.items():
        fit().save(folder / f"{name}.matfill")
        recorded[name] = answers(name, matfill.load(folder / f"{name}.matfill"))
    (folder / "answers.json").write_text(json.dumps(recorded))
