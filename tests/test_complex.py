import numpy as np
import pandas as pd
import pytest
from problems import table
from scipy.sparse import csr_array

import matfill
from matfill import theory

HOLED = table(12, 12, rank=2, seen=0.8)[0]
REAL = np.nan_to_num(HOLED)
COMPLEX = REAL + 1j
GAMES = pd.DataFrame({"a": list("abca"), "b": list("bcab"), "outcome": [1.0, 0, 1, 0]})


def objective():
    return theory.Objective(HOLED, matfill.Rectangular(), 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: matfill.complete(COMPLEX),
        lambda: matfill.complete(COMPLEX.astype(object)),
        lambda: matfill.complete(csr_array(COMPLEX)),
        lambda: matfill.complete(pd.DataFrame(HOLED).assign(z=COMPLEX[0])),
        lambda: matfill.complete(HOLED, weights=COMPLEX),
        lambda: matfill.complete(HOLED, row_features=COMPLEX),
        lambda: matfill.complete(HOLED, row_features=csr_array(COMPLEX)),
        lambda: matfill.complete(HOLED, row_features=pd.DataFrame(COMPLEX)),
        lambda: matfill.complete(HOLED).fill(HOLED + 1j),
        lambda: matfill.complete(COMPLEX, structure=matfill.Correlation()),
        lambda: matfill.Observations([0], [0], np.array([1j], object)),
        lambda: matfill.Similarity(COMPLEX),
        lambda: matfill.Graph(csr_array(COMPLEX)),
        lambda: matfill.pool(COMPLEX, np.ones((12, 12))),
        lambda: matfill.fit_ranking(GAMES, weights=COMPLEX[0, :4]),
        lambda: matfill.certify(COMPLEX, HOLED),
        lambda: matfill.complete_nuclear(HOLED, start=(COMPLEX, REAL)),
        lambda: matfill.Subspace(COMPLEX),
        lambda: matfill.Linear(COMPLEX, REAL, rank=2),
        lambda: matfill.Linear(REAL, REAL, rank=2, constant=(COMPLEX, REAL)),
        lambda: matfill.Euclidean(anchors=COMPLEX),
        lambda: theory.spectrum(COMPLEX),
        lambda: theory.coherence((REAL, COMPLEX)),
        lambda: theory.youla(COMPLEX),
        lambda: theory.sample_sizes(COMPLEX),
        lambda: theory.psi(COMPLEX, matfill.Rectangular()),
        lambda: theory.general_bound(REAL, 0.5, np.complex128(1)),
        lambda: theory.sample_symmetric(5, np.complex128(0.5)),
        lambda: theory.TangentSpace(REAL).project(COMPLEX),
        lambda: theory.TangentSpace(REAL).is_subgradient(csr_array(COMPLEX)),
        lambda: theory.TangentSpace(REAL).complement((COMPLEX, REAL)),
        lambda: theory.correlated_factorization(matfill.Rectangular(), REAL, COMPLEX.ravel()),
        lambda: theory.check_local_minimum(objective(), COMPLEX[:2].ravel()),
        lambda: objective().value(COMPLEX[:2].ravel()),
        lambda: objective().hessian_product(REAL[:2].ravel(), COMPLEX[:2].ravel()),
    ],
)
def test_complex_input_is_refused(call):
    with pytest.raises(matfill.InputError, match="real numbers, not complex"):
        call()


def test_a_complex_column_can_be_ignored():
    assert matfill.complete(pd.DataFrame(HOLED).assign(z=COMPLEX[0]), ignore=["z"]).shape == (12, 12)
