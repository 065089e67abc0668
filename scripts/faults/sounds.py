"""Simulated sound for the fault runs, and a model that alerts on it."""

import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from passby.arrays import Samples

RATE_HZ = 8000
LAP_S = 30
TARGET = "tracked"


@functools.cache
def lap() -> Samples:
    """`LAP_S` seconds of wind with one target pass near the middle."""
    from passby.training.simulator import simulate_stream

    return np.concatenate(list(simulate_stream([TARGET], seed=1, gap_s=LAP_S / 2).blocks()))


def hiss(seconds: float, level_dbfs: float = -60) -> Samples:
    noise = np.random.default_rng(0).standard_normal(round(seconds * RATE_HZ), np.float32)
    return noise * np.float32(10 ** (level_dbfs / 20))


def to_pcm(samples: Samples) -> bytes:
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes()


def to_wav(path: Path, samples: Samples) -> Path:
    soundfile.write(path, np.clip(samples, -1, 1), RATE_HZ)
    return path


def train_model(folder: Path) -> Path:
    """A `road` model of simulated passes, made with the real commands."""
    data, model = folder / "passes", folder / "road.model"
    for arguments in (["simulate", data], ["train", data, "--targets", TARGET, "--output", model]):
        subprocess.run(
            [sys.executable, "-m", "passby", *map(str, arguments)], check=True, capture_output=True
        )
    return model
