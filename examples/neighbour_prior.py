"""A prior of your own: each row is expected to be like the rows above and below it."""

import numpy as np

import matfill


class Neighbours(matfill.Prior):
    def __init__(self, lines):
        super().__init__(lines)
        self.expected = np.zeros((len(lines.counts), 0))

    def mean(self):
        return self.expected

    def learn(self, mean, variance, expected):
        super().learn(mean, variance, expected)
        if self.lines.side == 0:
            order = np.argsort(self.lines.positions)
            padded = np.pad(mean[order], ((3, 3), (0, 0)), "reflect")
            self.expected = np.empty(mean.shape)
            self.expected[order] = np.mean([padded[at : at + len(mean)] for at in (0, 1, 2, 4, 5, 6)], axis=0)

    def grow(self, variance):
        super().grow(variance)
        self.expected = np.pad(self.expected, ((0, 0), (0, len(variance))))

    def change_basis(self, basis):
        super().change_basis(basis)
        self.expected = self.expected @ basis


rng = np.random.default_rng(0)
truth = np.sin(np.arange(400)[:, None] / [15, 23]) @ rng.normal(size=(2, 40))
data = np.where(rng.random(truth.shape) < 0.15, truth + 0.5 * rng.normal(size=truth.shape), np.nan)

own, plain = (
    np.std(matfill.complete(data, solver=solver).to_dense() - truth)
    for solver in (matfill.Variational(prior=Neighbours), "auto")
)
print(f"Error {own:.2f}, against {plain:.2f} under the default prior")
assert own < 0.8 * plain
