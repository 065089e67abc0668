"""Signs that raw PCM is not what it was said to be. Nothing in such a stream says what it is."""

from collections import deque
from statistics import median

import numpy as np

from passby.arrays import Frames, to_float

WINDOW_S, WINDOWS = 3.0, 3
PACE_TOLERANCE = 0.04  # 44.1 and 48 kHz are 8% apart
STEADY_WITHIN = 1.25
MAX_PACE = 30.0  # anything faster is a file
COMMON_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000)
SMOOTHER_BY = 4.0


class PaceMeter:
    """`pace` is seconds of audio for each second, if that has been steady and is not 1."""

    def __init__(self) -> None:
        self.pace: float | None = None
        self._paces: deque[float] = deque(maxlen=WINDOWS)
        self._since_s: float | None = None
        self._audio_s = 0.0

    def push(self, duration_s: float, arrived_s: float) -> None:
        if self._since_s is None:
            self._since_s = arrived_s
            return
        self._audio_s += duration_s
        if arrived_s - self._since_s < WINDOW_S:
            return
        self._paces.append(self._audio_s / (arrived_s - self._since_s))
        self._since_s, self._audio_s = arrived_s, 0.0
        low, high = min(self._paces), max(self._paces)
        is_wrong = low > 1 + PACE_TOLERANCE or high < 1 - PACE_TOLERANCE
        is_steady = len(self._paces) == WINDOWS and high < STEADY_WITHIN * low and high < MAX_PACE
        # Once found, it stands until a window keeps time: one hiccup does not make the description right.
        if is_wrong and is_steady:
            self.pace = self.pace or median(self._paces)
        elif not is_wrong:
            self.pace = None


def explain_pace(pace: float, rate_hz: float, channels: int) -> str:
    """The descriptions that would fit the bytes that arrive."""

    def fits(value: float, true: float) -> bool:
        return abs(value / true - 1) < PACE_TOLERANCE

    causes = [f"--channels {count}" for count in range(1, 9) if fits(pace * channels, count)]
    causes += [f"--rate {hz}" for hz in COMMON_RATES_HZ if fits(pace * rate_hz, hz)]
    likely = (
        f"try {' or '.join(causes)}, and check --format"
        if causes
        else "check --rate, --channels and --format"
    )
    return f"audio arrives at {pace:.2f} times real time; {likely}"


def better_format(readings: dict[str, Frames], stated: str) -> str | None:
    """Of the same bytes read in each format, one that is far more like sound than the stated one.

    In a wrong format, low bytes land in high places, so that the samples leap about.
    """
    steps = {name: _typical_step(frames) for name, frames in readings.items()}
    # Sound swings both ways, and is not fainter than a 24-bit converter's last bit.
    sounds = [name for name, step in steps.items() if 2.0**-24 < step < 1 and _has_both_signs(readings[name])]
    if stated == "f32le" and steps[stated] < 2:  # as doubles, right floats would come out smaller
        return None
    best = min(sounds, key=steps.__getitem__, default=None)
    return best if best is not None and SMOOTHER_BY * steps[best] < steps[stated] else None


def _typical_step(frames: Frames) -> float:
    """Huge if some samples are no numbers."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(to_float(frames), axis=0))
    return float(np.nan_to_num(steps, nan=2.0**40, posinf=2.0**40).clip(max=2.0**40).mean(dtype=np.float64))


def _has_both_signs(frames: Frames) -> bool:
    return bool(0.1 < np.mean(to_float(frames) < 0) < 0.9)
