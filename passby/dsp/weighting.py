"""The A-weighting of IEC 61672-1, and the energy that it lets through in each few milliseconds.

Its high-pass is a recursive filter. Sample by sample, that costs more than the rest of a replay, so it is run as
matrix products: a row of samples adds to the filter's state, and the state adds to the next row's output.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from passby.arrays import Floats, Samples

HIGH_PASS_HZ = (20.598997, 20.598997, 107.65265, 737.86223)  # the standard's Annex E
LOW_PASS_HZ = 12194.217  # twice
STATES = len(HIGH_PASS_HZ)
TICK_S = 0.005
NEGLIGIBLE = 1e-12  # smaller weights become zero, as subnormal numbers are slow


def a_weighting_db(hz: Floats) -> Floats:
    """The standard's curve."""

    def gain(at_hz: Floats | float) -> Floats:
        rising = np.prod([at_hz / np.hypot(at_hz, corner_hz) for corner_hz in HIGH_PASS_HZ], axis=0)
        return np.asarray(rising / (1 + (at_hz / LOW_PASS_HZ) ** 2))

    return 20 * np.log10(gain(hz) / gain(1000.0))


class WeightedEnergy:
    """Sums of squares of the A-weighted signal, one for each `tick` samples."""

    def __init__(self, rate_hz: float) -> None:
        self._weights = _block_weights(rate_hz)
        self.tick = self._weights.tick
        self._state: Floats | None = None

    def push(self, samples: Samples) -> Floats:
        """Takes one or more whole ticks."""
        weights, ticks = self._weights, len(samples) // self.tick
        if self._state is None:
            self._state = weights.at_rest * samples[0]  # so that a constant offset makes no click
        rows = samples.reshape(-1, len(weights.row_to_slow))
        slow = (rows @ weights.row_to_slow).reshape(ticks, -1)
        rest = (rows @ weights.row_to_rest).reshape(ticks, -1)
        states = np.concatenate([self._state[None], slow @ weights.slow_to_state])
        for doubling, step in enumerate(weights.tick_steps):  # each state gains all that came before it
            states[2**doubling :] += np.dot(states[: -(2**doubling)], step)
        self._state = states[-1]
        shared = slow @ weights.slow_to_shared
        shared += states[:-1] @ weights.state_to_shared
        return np.asarray(np.vecdot(rest, rest) + np.vecdot(shared, shared))


class _BlockWeights(NamedTuple):
    """A row's output is given in a rotated basis, in which the state touches only the four `shared` values.

    A row's `slow` values are what it adds to the state, and to those four.
    """

    tick: int  # samples
    at_rest: Floats  # the state under a constant input of 1
    row_to_slow: Floats
    row_to_rest: Floats
    slow_to_state: Floats  # these three are over a whole tick
    slow_to_shared: Floats
    state_to_shared: Floats
    tick_steps: tuple[Floats, ...]  # what is left of a state after 1, 2, 4 and more ticks


@lru_cache(maxsize=4)
def _block_weights(rate_hz: float) -> _BlockWeights:
    row = 32 if rate_hz >= 6000 else 8
    rows = max(1, round(TICK_S * rate_hz / row))
    # Each response is found by running the filter on each input sample and each state alone.
    samples, state = np.eye(row + STATES)[:, :row], np.eye(row + STATES)[:, row:]
    poles = np.exp(-2 * np.pi * np.array(HIGH_PASS_HZ) / rate_hz)
    output = _high_pass(samples, state, poles) @ _rest_of_curve(poles, row, rate_hz)
    rotation, _ = np.linalg.qr(output[row:].T, mode="complete")
    output = output @ rotation

    # And likewise over a tick, from its first state and from each row's slow values.
    now, *slow = np.split(np.eye((2 * rows + 1) * STATES), 2 * rows + 1, axis=1)
    shared = []
    for to_state, to_shared in zip(slow[::2], slow[1::2], strict=True):
        shared.append(now @ output[row:, :STATES] + to_shared)
        now = now @ state[row:] + to_state
    steps = [now[:STATES]]
    while np.abs(step := steps[-1] @ steps[-1]).max() > NEGLIGIBLE:
        steps.append(step)
    return _BlockWeights(
        row * rows,
        at_rest=_single(np.eye(STATES)[0]),
        row_to_slow=_single(np.hstack([state[:row], output[:row, :STATES]])),
        row_to_rest=_single(output[:row, STATES:]),
        slow_to_state=_single(now[STATES:]),
        slow_to_shared=_single(np.hstack(shared)[STATES:]),
        state_to_shared=_single(np.hstack(shared)[:STATES]),
        tick_steps=tuple(map(_single, steps)),
    )


def _high_pass(samples: Floats, state: Floats, poles: Floats) -> Floats:
    """Filters each row, changing its `state`."""
    output = np.empty_like(samples)
    for index, value in enumerate(samples.T):
        for section, pole in enumerate(poles):
            value = value - state[:, section]
            state[:, section] += (1 - pole) * value
        output[:, index] = value
    return output


def _rest_of_curve(poles: Floats, row: int, rate_hz: float) -> Floats:
    """A cosine transform with the gains that the high-pass lacks. They are smooth, so they need no state."""
    waves = np.cos(np.pi * np.outer(np.arange(row) + 0.5, np.arange(row) / row))
    waves /= np.linalg.norm(waves, axis=0)
    hz = np.geomspace(min(100, rate_hz / 50), rate_hz / 2, 200)
    delay = np.exp(-2j * np.pi * hz / rate_hz)
    response = np.prod([(1 - delay) / (1 - pole * delay) for pole in poles], axis=0)
    lacking = 10 ** (a_weighting_db(hz) / 10) / np.abs(response) ** 2
    # A tone leaks into every cosine, so the gains are fitted until each tone gets its due.
    leaks, gains = np.abs(delay[:, None] ** np.arange(row) @ waves) ** 2 / row, np.ones(row)
    for _ in range(100):
        gains *= lacking / (leaks @ gains) @ leaks / leaks.sum(axis=0)
    return np.asarray(waves * np.sqrt(gains))


def _single(weights: Floats) -> Floats:
    return np.where(np.abs(weights) < NEGLIGIBLE, 0, weights).astype(np.float32, order="C")
