"""matfill and its peers. Each method prepares its input, fits inside `with meter`, and returns test predictions."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

THREADS = os.cpu_count()


def matfill(case, meter, quick=False, **options):
    import matfill

    options |= (
        {"solver": matfill.Variational.quick()}
        if quick
        else dict(zip(("row_features", "col_features"), case.features, strict=True))
    )
    matfill.complete(case.train[:3000], row="row", col="col", value="value").predict([], [])  # compile, or load
    with meter:
        model = matfill.complete(case.train, row="row", col="col", value="value", **options)
    with warnings.catch_warnings(action="ignore"):
        return model.predict(case.test.row, case.test.col)


def surprise(case, meter):
    from surprise import SVD, Dataset, Reader

    scale = Reader(rating_scale=(case.train.value.min(), case.train.value.max()))
    data = Dataset.load_from_df(case.train, scale).build_full_trainset()
    with meter:
        model = SVD(random_state=0).fit(data)
    return np.array([model.predict(row, col).est for row, col in zip(case.test.row, case.test.col, strict=True)])


def _numeric(features):
    table = pd.get_dummies(features).astype(float)
    return ((table - table.min()) / (table.max() - table.min())).fillna(0).to_numpy()


def cmfrec(case, meter, k, ridge, niter):
    from cmfrec import CMF

    sparse = scipy.sparse.coo_matrix((case.train.value, (case.train.row, case.train.col)), case.shape)
    side = {name: _numeric(each) for name, each in zip("UI", case.features, strict=True) if each is not None}
    ridge *= case.train.value.std()
    model = CMF(k=k, lambda_=ridge, scale_lam=True, niter=niter, use_float=True, nthreads=THREADS, verbose=False)
    with meter:
        model.fit(sparse, **side)
    return np.nan_to_num(model.predict(case.test.row, case.test.col), nan=case.train.value.mean())


def libmf(case, meter, dim, ridge, rate, niter):
    with tempfile.TemporaryDirectory() as folder:
        for part, frame in ("train", case.train), ("test", case.test):
            for name in frame:
                frame[name].to_numpy().tofile(Path(folder, f"{part}.{name}"))
        script = Path(__file__).with_name("libmf.R")
        subprocess.run(["Rscript", script, folder, *map(str, (dim, ridge, rate, niter, THREADS))], check=True)
        result = np.fromfile(Path(folder, "result"))
    meter.seconds, meter.bytes = result[:2]
    return np.nan_to_num(result[2:], nan=case.train.value.mean())


def myfm(case, meter, rank):
    """200 Gibbs sweeps. Given features, it also gets the pattern of ratings, as in SVD++."""
    from myfm import MyFMRegressor, RelationBlock

    mask = scipy.sparse.csr_array((np.ones(len(case.train)), (case.train.row, case.train.col)), case.shape)
    blocks, groups = [], []
    for n, features, seen in zip(case.shape, case.features, (mask, mask.T), strict=True):
        parts = [scipy.sparse.eye(n)]
        if features is not None:
            parts += [_numeric(features), seen / np.sqrt(np.maximum(seen.sum(axis=1), 1))[:, None]]
        blocks.append(scipy.sparse.csr_matrix(scipy.sparse.hstack(parts)))
        groups += [part.shape[1] for part in parts]

    def related(frame):
        return [RelationBlock(frame[name].tolist(), block) for name, block in zip(("row", "col"), blocks, strict=True)]

    model, train = MyFMRegressor(rank=rank), related(case.train)
    mean, deviation = case.train.value.mean(), case.train.value.std()  # its priors expect values of order 1
    with meter:
        model.fit(
            None,
            ((case.train.value - mean) / deviation).to_numpy(),
            train,
            n_iter=200,
            n_kept_samples=195,
            group_shapes=groups,
        )
    return mean + deviation * model.predict(None, related(case.test))


def imputer(case, meter, kind):
    from sklearn import impute
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401

    table = np.full(case.shape, np.nan)
    table[case.train.row, case.train.col] = case.train.value
    wide = case.shape[1] > case.shape[0]  # the short side holds the variables
    with warnings.catch_warnings(action="ignore"), meter:
        filled = getattr(impute, kind)(keep_empty_features=True).fit_transform(table.T if wide else table)
    return (filled.T if wide else filled)[case.test.row, case.test.col]


def _has(module):
    return importlib.util.find_spec(module) is not None


def plan(case):
    """(name, function, settings) for each run that suits the case and can be run here. Peers get a small grid."""
    size, dense = len(case.train), len(case.train) > 0.15 * case.shape[0] * case.shape[1]
    runs = [("matfill", matfill, options) for options in ({"quick": True}, {"max_rank": 14}, {})]
    if _has("cmfrec"):
        runs += [
            ("cmfrec", cmfrec, {"k": k, "ridge": ridge, "niter": n})
            for k, n in ((16, 5), (50, 10))
            for ridge in (0.02, 0.045, 0.06)
        ]
    if not dense and shutil.which("Rscript"):
        grid = (
            (16, 0.04, 0.1, 8),
            (32, 0.05, 0.1, 12),
            (64, 0.06, 0.1, 20),
            (100, 0.05, 0.05, 25),
            (100, 0.065, 0.1, 40),
        )
        runs += [("LIBMF", libmf, dict(zip(("dim", "ridge", "rate", "niter"), each, strict=True))) for each in grid]
    if not dense and size < 2e6 and _has("surprise"):
        runs.append(("Surprise SVD", surprise, {}))
    if size < 2e6 and _has("myfm"):
        runs.append(("myFM", myfm, {"rank": 16 if case.features[0] is None else 32 if size > 5e5 else 10}))
    if dense and size < 2e5 and _has("sklearn"):
        runs += [(kind, imputer, {"kind": kind}) for kind in ("KNNImputer", "IterativeImputer")]
    return runs
