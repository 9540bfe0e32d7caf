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

MIXED = pd.DataFrame(
    {
        "kind": np.array(["low", "middle", "high"])[np.digitize(TRUTH[:, 0], np.quantile(TRUTH[:, 0], [0.3, 0.7]))],
        "grade": pd.qcut(NOISY[:, 1], 3, labels=["C", "B", "A"]),
        "passed": pd.array(NOISY[:, 2] > 0, "boolean"),
        "day": pd.Timestamp("2020", tz="Europe/Paris") + pd.to_timedelta(np.rint(30 * NOISY[:, 3]), "D"),
        "count": np.rint(3 * np.abs(NOISY[:, 4])),
        "size": np.abs(NOISY[:, 0]),
    }
).mask(np.isnan(DATA[:, :6]))
MIXED["trace"] = np.exp(NOISY[:, 5], where=NOISY[:, 5] > np.quantile(NOISY[:, 5], 0.2), out=np.full(30, np.nan))
TABLE_FITS = {  # from format 2 on
    "mixtures": lambda: matfill.complete(pd.concat([MIXED] * 2, ignore_index=True), censored={"trace": "low"}),
    "table-factors": lambda: matfill.complete(MIXED, rank=2),
}


HOURS = pd.date_range("2020-03-27", periods=120, freq="h", tz="Europe/Paris")
SERIES = pd.DataFrame(
    3 + np.sin(np.arange(120)[:, None] / 3.82 + np.arange(3)) + 0.1 * np.resize(NOISY, (120, 3)), HOURS
)
POINTS = np.linalg.norm(NOISY[:, None, :2] - NOISY[:, :2], axis=2) * (
    1 + 0.01 * np.cos(np.add.outer(*[np.arange(30)] * 2))
)
CORRELATIONS = np.where(np.add.outer(np.arange(10), np.arange(10)) % 4 == 1, np.nan, np.corrcoef(NOISY.T))
EVENTS = pd.DataFrame(np.argwhere(NOISY > 0), columns=["user", "item"])
OTHER_KINDS = {  # from format 2 on: each one's fit, and its questions
    "series": (
        lambda: matfill.complete(SERIES.mask(np.resize(np.isnan(DATA), (120, 3)))),
        lambda model: [model.forecast(2), model.predict_with_interval(HOURS[:9], 1), model.sample(HOURS[:3], 0, 2)],
    ),
    "map": (
        lambda: matfill.complete(np.where(POINTS < 2.5, POINTS, np.nan), structure=matfill.Euclidean(2)),
        lambda model: [model.coordinates[:3], model.predict_with_interval(0, [1, 2, 3])],
    ),
    "correlations": (
        lambda: matfill.complete(CORRELATIONS, structure=matfill.Correlation()),
        lambda model: [model.predict_with_interval(0, [1, 2, 5])],
    ),
    "recommender": (
        lambda: matfill.fit_recommender(EVENTS),
        lambda found: [found.recommend([0, 1], 2), found.recommend_for([0], 2), found.similar(1, 2)],
    ),
    "history": (
        lambda: matfill.fit_ranking(A, B, WON, time=DAYS, half_life=60),
        lambda ranking: [ranking.table(as_of=DAYS[100])[["score", "low", "high"]]],
    ),
}


def _table_answers(model):
    """Labels count by their position among the levels, and dates in days."""
    cells = [*MIXED.index[MIXED.trace.isna()][:3], 0, 1], ["trace"] * 3 + ["size", "count"]
    new = pd.DataFrame({"kind": ["high"], "passed": [True], "size": [1.0]}, [100])
    drawn = model.fill_many(MIXED, 1)[0]
    return {
        "dense": model.to_dense()[:5],
        "intervals": model.predict_with_interval(*cells),
        "draws": model.sample(*cells, 2),
        "labels": [drawn.kind.str.len(), drawn.grade.cat.codes, drawn.passed, drawn.day.dt.day_of_year],
        "chances": np.hstack([model.probabilities([0, 1, 2], name) for name in ("kind", "grade", "passed")]),
        "recommended": model.recommend(cols="size", n=2)[["row", "prediction"]],
        "extended": model.extend(new).predict_with_interval(100, ["count", "trace"]),
        "next": model.next_to_measure(2)[["row", "gain"]],
    }


def answers(name, result):
    """Lists of numbers, by question."""
    if name in OTHER_KINDS:
        found = {f"question {at}": each for at, each in enumerate(OTHER_KINDS[name][1](result))}
    elif isinstance(result, matfill.Ranking):
        found = {
            "table": result.table().drop(columns="last_played"),
            "chances": result.outcome_probabilities(A[:5], B[:5], home=1),
            "next": result.next_matches(2),
            "cycles": result.cycles(),
        }
    elif name in TABLE_FITS:
        found = _table_answers(result)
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
    later = TABLE_FITS | {name: fit for name, (fit, _) in OTHER_KINDS.items()}
    for name, fit in (FITS | (later if int(sys.argv[1]) >= 2 else {})).items():
        fit().save(folder / f"{name}.matfill")
        recorded[name] = answers(name, matfill.load(folder / f"{name}.matfill"))
    (folder / "answers.json").write_text(json.dumps(recorded))
