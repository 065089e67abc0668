"""Listening to recordings."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from sklearn.svm import SVC

import passby
from passby.detection.detector import DetectorOptions
from passby.fusion.calibration import Affine
from scripts.benchmarks import plain
from scripts.benchmarks.inputs import RATE_HZ, SITE, Inputs
from scripts.benchmarks.rows import Rows, alone, faster, slower
from scripts.benchmarks.timing import by_turns, call, command, python


def road_replay(inputs: Inputs) -> Rows:
    model, delays_s, messages = passby.load_model(inputs.road_model), [], []

    def replay(path: Path) -> None:
        messages[:] = passby.replay(path, model, options=DetectorOptions(site=SITE))

    roads = {"mono": inputs.calm, "mono in a storm": inputs.storm, "simulated stereo": inputs.stereo(500)}
    for name, path in roads.items():
        ours, base = by_turns(partial(replay, path), partial(plain.read_and_resample, path), runs=8)
        vehicles = [each for each in messages if each.topic == "event" and each.vehicle]
        delays_s = delays_s or [each.offset_s - each.cpa_s for each in vehicles]
        speeds = sum(each.speed_kmh is not None for each in vehicles)
        found = f"{len(vehicles)} vehicles" + (f", {speeds} with a speed" if speeds else "")
        yield slower(f"`replay`, {inputs.minutes} minutes of {name}, {found}: CPU", ours.cpu_s, base.cpu_s)
    yield alone("From a real pass's CPA to its final verdict: median", f"{np.median(delays_s):.2f} s")


def two_cores(inputs: Inputs) -> Rows:
    model, hours = passby.load_model(inputs.road_model), inputs.laps * inputs.minutes / 60

    def compare(name: str, path: Path) -> Rows:
        heard = {}

        def replay(jobs: int | None, scheduler: str | None = None) -> None:
            with passby.workers(jobs, scheduler):
                heard[jobs] = np.array([(each.offset_s, each.llr) for each in passby.replay(path, model)])

        one = call(partial(replay, 1))
        for way, jobs in {"two cores": 2, "two Dask workers": None}.items():
            with _cluster() if jobs is None else nullcontext() as scheduler:
                two = call(partial(replay, jobs, scheduler))
            is_same = heard[1].shape == heard[jobs].shape and np.allclose(heard[1], heard[jobs], 0, 1e-3)
            work = (
                f"`replay` of {name}, {way} beside one core; {'the same' if is_same else 'DIFFERENT'} events"
            )
            yield faster(work, two.wall_s, one.wall_s)

    with tempfile.TemporaryDirectory(dir=inputs.scratch) as folder:
        long, (lap, _) = Path(folder, "long.wav"), soundfile.read(inputs.calm, dtype="int16")
        with soundfile.SoundFile(long, "w", RATE_HZ, 1, "PCM_16", format="RF64") as file:
            for _ in range(inputs.laps):
                file.write(lap)
        yield from compare(f"one file of {hours:g} hours", long)
        long.unlink()
        for number in range(inputs.laps):
            time = datetime(2024, 5, 1) + timedelta(minutes=number * inputs.minutes)  # noqa: DTZ001
            shutil.copy(inputs.calm, Path(folder, f"{time:%Y%m%d_%H%M%S}.wav"))
        yield from compare(f"that in {inputs.laps} consecutive files", Path(folder))


@contextmanager
def _cluster() -> Iterator[str]:
    from distributed import LocalCluster

    # Dask sets the allocator's variables here too, which would slow the commands that are timed afterwards.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        yield cluster.scheduler_address


def paper_replay(inputs: Inputs) -> Rows:
    trained, files = passby.Trained.load(inputs.paper_model), sorted(inputs.acids.rglob("*.mat"))
    scans, agents = trained.ensemble.scans, []
    for agent in trained.model.agents:
        features, is_target, _ = plain.problem(scans, agent.name)
        machine = SVC(C=agent.svm.cost, gamma=agent.svm.gamma / features.var(axis=0).sum())
        agents.append((machine.fit(features, is_target), Affine()))
    base_s = call(lambda: [plain.score_file(path, agents) for path in files]).cpu_s
    whole = command("replay", inputs.acids, "--model", inputs.paper_model, "--jobs", 1, runs=2)
    yield faster(f"`replay`, `paper`, {len(files)} simulated files: CPU with start-up", whole.cpu_s, base_s)
    api = call(lambda: list(passby.replay(files, trained.model)), runs=2)
    yield faster("The same with `passby.replay`", api.cpu_s, base_s)


def start_up(inputs: Inputs) -> Rows:
    base_s = python("-c", "import numpy, scipy.fft", runs=4).wall_s
    yield slower("`passby --help`", command("--help", runs=4).wall_s, base_s)
    clip = passby.read_examples([inputs.data / "road" / "manifest.csv"])[0].path
    ours = command("classify", clip, "--model", inputs.road_model, runs=4)
    yield slower("`classify`, one clip", ours.wall_s, base_s)
