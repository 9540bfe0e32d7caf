"""Small synthetic events, and a check of the regressions on them.

User u has the taste u % TASTES, and item i belongs to the taste i % TASTES.
"""

import numpy as np
import pandas as pd

from matfill.engine.cpu.neighbours import Links

TASTES = 6


def events(users=300, items=90, each=6, stray=0.1, seed=0):
    rng = np.random.default_rng(seed)
    user = np.arange(users).repeat(each)
    taste = np.where(rng.random(len(user)) < stray, rng.integers(TASTES, size=len(user)), user % TASTES)
    item = taste + TASTES * (items // TASTES * rng.random(len(user)) ** 1.5).astype(int)
    return pd.DataFrame({"user": user, "item": item}).drop_duplicates(ignore_index=True)


def named(frame):
    return frame.assign(user=frame.user.map("u{:03d}".format), item=frame.item.map("i{:02d}".format))


def share_in_taste(lists):
    return np.mean(lists.user % TASTES == lists.item % TASTES)


def links(dense):
    rows, cols = np.nonzero(dense)
    indptr = np.searchsorted(rows, np.arange(len(dense) + 1))
    return Links(indptr, cols.astype(np.int32), dense[rows, cols].astype(np.float32))


def check_regressions(engine, chosen, most, items):
    rng, width = np.random.default_rng(1), chosen.shape[1]
    weight, discount = (rng.uniform(0.5, 1.5, n).astype(np.float32) for n in chosen.shape)
    ridges = np.outer(rng.uniform(1, 2, width), [5, 20, 100])
    limits = np.tile([most, width], (width, 1))
    indptr, index, weights = engine.regress_on_neighbours(
        links(chosen)._replace(value=weight), ridges, discount, limits
    )
    for item in items:
        own = slice(indptr[item], indptr[item + 1])
        near, products = index[own], (weight * chosen[:, item]) @ chosen * (np.arange(width) != item)
        assert len(set(near)) == len(near) == min(most, np.count_nonzero(products))
        assert np.delete(products * discount, near).max() <= 1.04 * (products * discount)[near].min(initial=np.inf)
        gram = (chosen[:, near].T * weight) @ chosen[:, near]
        for r in range(3):
            exact = np.linalg.solve(gram + np.diag(ridges[near, r]), products[near])
            assert np.linalg.norm(weights[r, own] - exact) <= 0.04 * np.linalg.norm(exact)
