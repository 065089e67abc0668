"""An RBF support vector machine as plain arrays."""

import msgspec
import numpy as np

from passby.arrays import Floats

KERNEL_CELLS = 1 << 17  # kernel values computed at a time: they stay in the cache
LEAST_EXPONENT = -60.0  # below this, float32 products turn denormal and slow


class Projection(msgspec.Struct, frozen=True):
    """(x - `centre`) @ `matrix`, where x is the D features from column `first` on."""

    centre: Floats  # (D,)
    matrix: Floats  # (D, d)
    first: int = 0

    def apply(self, features: Floats) -> Floats:
        return np.asarray(
            (features[:, self.first : self.first + len(self.centre)] - self.centre) @ self.matrix, np.float32
        )


class Svm(msgspec.Struct, frozen=True):
    """margin(x) = sum of `weights` * exp(-|z - v|^2) + `bias`, where z is x projected; gamma is part of that."""

    projection: Projection
    vectors: Floats  # (d + 2, m) the support vectors as `as_columns` gives them
    weights: Floats  # (m,)
    bias: float
    cost: float  # the C and gamma that training chose, for the record
    gamma: float

    def margins(self, features: Floats) -> Floats:
        """(n, D) to (n,). Positive means target."""
        rows = as_rows(self.projection.apply(features))
        margins = np.empty(len(rows))
        step = max(16, KERNEL_CELLS // len(self.weights))
        for first in range(0, len(rows), step):
            margins[first : first + step] = kernel(rows[first : first + step] @ self.vectors) @ self.weights
        return margins + self.bias


def as_rows(points: Floats) -> Floats:
    """Points (n, d) widened so that `as_rows(a) @ as_columns(b)` is minus their squared distances."""
    rows = np.ones((len(points), points.shape[1] + 2), np.float32)
    rows[:, :-2] = points
    rows[:, -2] = np.vecdot(points, points)
    return rows


def as_columns(points: Floats) -> Floats:
    return np.vstack([2 * points.T, -np.ones(len(points)), -np.vecdot(points, points)], dtype=np.float32)


def kernel(exponents: Floats) -> Floats:
    """exp, in place."""
    return np.asarray(np.exp(exponents.clip(LEAST_EXPONENT, 0, out=exponents), out=exponents))
