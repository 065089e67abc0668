"""What the benchmarks work on. Each is made when it is first needed."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
import soxr

from passby.arrays import Samples
from passby.training.simulator import PAPER_COUNTS, simulate_stream, write_acids
from scripts.benchmarks.timing import command
from scripts.quality import scenes
from scripts.quality.road import RoadData

RATE_HZ, PASS_EVERY_S, PASSES_AN_HOUR = 48_000, 13, 276
SEED = 5


class Inputs:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.manifests = [data / "road" / "manifest.csv", data / "background" / "manifest.csv"]
        self.road = RoadData.read(data)

    @cached_property
    def road_model(self) -> Path:
        return self._train("road", *self.manifests, "--targets", "bus,tram")

    @cached_property
    def paper_model(self) -> Path:
        return self._train("paper", self.acids, "--targets", "1,2,8,9")

    @cached_property
    def acids(self) -> Path:
        """274 simulated files."""
        return write_acids(self.scratch / "acids", PAPER_COUNTS, seed=SEED).parent

    @cached_property
    def hour(self) -> Path:
        return self.traffic(hours=1)

    def traffic(self, *, hours: int) -> Path:
        """Real passes, 15 dB over real wind."""
        rng, wind, count = (
            np.random.default_rng(SEED),
            self.road.ambiences["wind"],
            PASS_EVERY_S * scenes.RATE_HZ,
        )

        def period() -> Samples:
            clip = scenes.read(self.road.vehicles[rng.integers(len(self.road.vehicles))].path)[
                : count * 2 // 3
            ]
            sound = scenes.looped(wind, count, rng) * (0.005 / wind.std())
            sound[-len(clip) :] += clip * (0.028 / clip.std())
            return sound

        return self._write(f"{hours}h.wav", (period() for _ in range(hours * PASSES_AN_HOUR + 1)))

    @cached_property
    def simulated_hour(self) -> Path:
        """These vehicles are heard from afar, so that more of the hour lies in events."""
        labels = ["car", "truck", "tracked"] * (PASSES_AN_HOUR // 3)
        return self._write("simulated.wav", simulate_stream(labels, seed=SEED, gap_s=PASS_EVERY_S).blocks())

    def _train(self, profile: str, *arguments: object) -> Path:
        command(
            "train", *arguments, "--profile", profile, "--output", path := self.scratch / f"{profile}.model"
        )
        return path

    def _write(self, name: str, blocks: Iterable[Samples]) -> Path:
        resampler = soxr.ResampleStream(scenes.RATE_HZ, RATE_HZ, 1)
        with soundfile.SoundFile(self.scratch / name, "w", RATE_HZ, 1, "PCM_16") as file:
            for block in blocks:
                file.write(np.clip(resampler.resample_chunk(block), -1, 1))
        return self.scratch / name
