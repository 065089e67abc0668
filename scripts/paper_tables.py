"""Repeat the simulations of the paper's section 5.1, and print Tables 1 to 3 beside the printed values.

Run as `python scripts/paper_tables.py`. Every parameter is the paper's; none is tuned.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from passby.arrays import Floats, Ints
from passby.methods import PAPER_ROWS, CombinerName
from passby.training.fit_combiners import fit_combiner
from passby.training.metrics import roc

ROWS: list[CombinerName] = [name for name in PAPER_ROWS if name not in ("sum-platt", "meta-svm")]
TEST_SAMPLES = 10_000
SIZES = (100, 1000, 2000, 10_000, None)  # None: the true parameters
ALPHAS = (0.95, 0.8, 0.6, 0.4, 0.1)
PRINTED = {
    1: [
        [0.813, 0.855, 0.856, 0.855, 0.856],
        [0.208, 0.799, 0.831, 0.851, 0.856],
        [0.600, 0.844, 0.850, 0.854, 0.856],
        [0.812, 0.854, 0.855, 0.854, 0.855],
        [0.809, 0.829, 0.832, 0.831, 0.832],
        [0.716, 0.753, 0.751, 0.756, 0.757],
        [0.780, 0.791, 0.792, 0.792, 0.821],
    ],
    2: [
        [0.464, 0.473, 0.476, 0.500, 0.508],
        [0.371, 0.383, 0.402, 0.432, 0.483],
        [0.418, 0.440, 0.463, 0.497, 0.538],
        [0.457, 0.463, 0.461, 0.480, 0.487],
        [0.461, 0.466, 0.474, 0.490, 0.503],
        [0.452, 0.460, 0.471, 0.483, 0.490],
        [0.464, 0.468, 0.478, 0.491, 0.510],
    ],
    3: [
        [0.479, 0.492, 0.504, 0.521, 0.543],
        [0.469, 0.489, 0.506, 0.535, 0.584],
        [0.444, 0.467, 0.496, 0.534, 0.589],
        [0.471, 0.482, 0.490, 0.504, 0.521],
        [0.471, 0.483, 0.491, 0.505, 0.522],
        [0.469, 0.481, 0.490, 0.503, 0.522],
        [0.465, 0.474, 0.481, 0.492, 0.510],
    ],
}


@dataclass(frozen=True)
class World:
    """Gaussian agent scores. Class 0 is clutter, and class j + 1 is type j."""

    means: Floats  # (L + 1, L)
    factors: Floats  # (L + 1, L, L) Cholesky factors of the covariances

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Half clutter; the types share the rest equally."""
        n_types = self.means.shape[1]
        y = np.concatenate([np.full(count // 2, -1), np.arange(count // 2) % n_types])
        return self._colour(rng.standard_normal((len(y), n_types)), y), y

    def exact_sample(self) -> tuple[Floats, Ints]:
        """Points whose sample means and covariances are the true ones, so a fit finds the true parameters."""
        n_types = self.means.shape[1]
        points = np.vstack([np.eye(n_types), -np.eye(n_types)]) * np.sqrt(n_types - 0.5)
        y = np.repeat(np.arange(-1, n_types), len(points))
        return self._colour(np.tile(points, (n_types + 1, 1)), y), y

    def _colour(self, white: Floats, y: Ints) -> Floats:
        return np.asarray(self.means[y + 1] + np.einsum("nij,nj->ni", self.factors[y + 1], white))


def independent_agents(rng: np.random.Generator) -> World:
    """The first simulation: ten agents, each of which responds to its own type alone."""
    means = np.tile(rng.uniform(-3, -1, 10), (11, 1))
    stds = np.tile(rng.uniform(0.5, 1.25, 10), (11, 1))
    np.fill_diagonal(means[1:], rng.uniform(1, 3, 10))
    np.fill_diagonal(stds[1:], rng.uniform(0.5, 1.25, 10))
    return World(means, stds[:, :, None] * np.eye(10))


def correlated_agents(alpha: float, rng: np.random.Generator) -> World:
    """The second simulation: agents 1 and 2 respond to each other's types, with correlation `alpha`."""
    means = np.vstack([np.zeros(4), np.eye(4)]) * 2 - 1
    means[1:3, :2] = 1
    covariance = np.eye(4)
    covariance[0, 1] = covariance[1, 0] = alpha
    return World(means, np.tile(np.linalg.cholesky(covariance), (5, 1, 1)))


def run_column(make_world: Callable[[np.random.Generator], World], size: int | None, repeats: int) -> Floats:
    """Mean ten-point and exact PAUC, shaped (rows, 2). Columns share their seeds, and so their worlds."""
    results = np.zeros((repeats, len(ROWS), 2))
    for repeat in range(repeats):
        rng = np.random.default_rng(repeat)
        world = make_world(rng)
        test, truth = world.draw(TEST_SAMPLES, rng)
        margins, y = world.draw(size, rng) if size else world.exact_sample()
        for row, name in enumerate(ROWS):
            combiner = fit_combiner(name, margins, y, priors=np.ones(test.shape[1]), groups=np.arange(len(y)))
            scores = combiner.score(test)
            curve = roc(scores[truth >= 0], scores[truth < 0])
            results[repeat, row] = curve.ten_point_pauc(), curve.pauc()
    return np.asarray(results.mean(axis=0))


def run_table(number: int, repeats: int) -> Floats:
    """Shaped (rows, columns, 2)."""
    if number == 1:
        columns = [run_column(independent_agents, size, repeats) for size in SIZES]
    else:
        size = 100 if number == 2 else 1000
        columns = [run_column(partial(correlated_agents, alpha), size, repeats) for alpha in ALPHAS]
    return np.stack(columns, axis=1)


def print_table(number: int, results: Floats) -> None:
    heads = [f"{size} samples" if size else "True parameters" for size in SIZES]
    heads = heads if number == 1 else [f"alpha {alpha}" for alpha in ALPHAS]
    printed = np.array(PRINTED[number])
    print(f"Table {number}: ten-point PAUC here / as printed\n")
    print(f"| Combiner | {' | '.join(heads)} |\n{'|---' * (len(heads) + 1)}|")
    for name, ours, theirs in zip(ROWS, results[..., 0], printed, strict=True):
        cells = (f"{here:.3f} / {there:.3f}" for here, there in zip(ours, theirs, strict=True))
        print(f"| `{name}` | {' | '.join(cells)} |")
    gaps = np.abs(results[..., 0] - printed)
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    print(f"\nLargest difference: {gaps.max():.3f} ({ROWS[row]}, {heads[column]}).", end=" ")
    print(f"The exact area is {np.mean(results[..., 0] - results[..., 1]):.3f} lower on average.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50, help="draws for each cell (the paper's is 50)")
    repeats = parser.parse_args().repeats
    if repeats < 1:
        parser.error("--repeats must be at least 1")
    for number in PRINTED:
        print_table(number, run_table(number, repeats))


if __name__ == "__main__":
    main()
