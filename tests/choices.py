"""Small synthetic events. User u has the taste u % TASTES, and item i belongs to the taste i % TASTES."""

import numpy as np
import pandas as pd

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
