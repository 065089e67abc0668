"""Recordings as streams, as the daemon would hear them."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from passby.arrays import Samples
from passby.audio.recording import Recording, find_recordings, open_recording
from passby.daemon.detector import Detector, Finding
from passby.daemon.messages import Alert, Event, Sender, Stream, to_message
from passby.errors import PassbyError, require_extra
from passby.fusion.model import Model
from passby.profile import Profile, load_profile
from passby.progress import Progress, no_progress

PACED_BLOCK_S = 0.05  # of real time

_Result = tuple[Stream, Finding] | PassbyError


def _raise(error: PassbyError) -> None:
    raise error


def replay(
    sources: Sequence[Path] | Recording,
    model: Model | None = None,
    *,
    profile: Profile | None = None,
    channel: int | None = None,
    start_time: datetime | None = None,
    speed: float | None = None,
    plot_dir: Path | None = None,
    sender: Sender | None = None,
    progress: Progress = no_progress,
    on_error: Callable[[PassbyError], None] = _raise,
) -> Iterator[Alert | Event]:
    """The alerts and events of files and folders, or of one open recording, in order.

    With no model, passes are found by `profile` and left unclassified. `speed` 1 is real time; None is full
    speed, at which several files go to the workers that `passby.parallel.workers` chose. `start_time` is
    that of a single recording's first sample. `on_error` gets each bad file's error; if it returns, the rest
    go on.
    """
    items = [sources] if isinstance(sources, Recording) else find_recordings(sources)
    if model is not None and profile is not None:
        raise PassbyError("a model brings its own profile; give a model or a profile, not both")
    if start_time is not None and len(items) > 1:
        raise PassbyError(f"a start time is for one recording, but there are {len(items)}")
    if speed is not None and not 0 < speed < math.inf:
        raise PassbyError(f"the speed must be above 0, where 1 is real time; got {speed}")
    if plot_dir is not None:
        require_extra("matplotlib", "plots")
        plot_dir.mkdir(parents=True, exist_ok=True)
    job = _Job(
        model, None if model else profile or load_profile("road"), channel, start_time, speed, plot_dir
    )
    numbered: list[tuple[int, Path | Recording]] = list(enumerate(items, 1))
    if len(items) > 1 and speed is None:
        from passby.parallel import run_jobs

        batches = run_jobs(job, numbered, task="Replaying", progress=progress)
        results = (result for batch in batches for result in batch)
    else:
        results = (result for item in numbered for result in job.results(*item, progress))
    sender = sender or Sender()
    for result in results:
        if isinstance(result, PassbyError):
            on_error(result)
        else:
            yield to_message(result[1], result[0], sender)


@dataclass(frozen=True)
class _Job:
    """What a worker needs to replay one file."""

    model: Model | None
    profile: Profile | None
    channel: int | None
    start_time: datetime | None
    speed: float | None
    plot_dir: Path | None

    def __call__(self, item: tuple[int, Path | Recording]) -> list[_Result]:
        return list(self.results(*item, no_progress))

    def results(self, number: int, source: Path | Recording, progress: Progress) -> Iterator[_Result]:
        try:
            recording = (
                source if isinstance(source, Recording) else open_recording(source, channel=self.channel)
            )
            stream = Stream(recording.name, self.start_time or recording.start_time)
            for finding in self._findings(recording, progress):
                yield (
                    stream,
                    dataclasses.replace(finding, clip=None),
                )  # months of clips would not fit in memory
                if self.plot_dir is not None and finding.topic == "event":
                    self._plot(
                        finding, f"{number}-{Path(recording.name).stem[:100]}-{finding.cpa_s:.1f}s.png"
                    )
        except PassbyError as error:
            named = str(error).startswith(
                name := source.name if isinstance(source, Recording) else str(source)
            )
            yield error if named else PassbyError(f"{name}: {error}")

    def _findings(self, recording: Recording, progress: Progress) -> Iterator[Finding]:
        detector = Detector(self.model, rate_hz=recording.rate_hz, profile=self.profile)
        count = 0
        for samples in recording.blocks() if self.speed is None else _paced(recording, self.speed):
            yield from detector.push(samples)
            count += len(samples)
            if recording.duration_s:
                progress(recording.name, count / recording.rate_hz, recording.duration_s)
        yield from detector.flush()

    def _plot(self, finding: Finding, name: str) -> None:
        from passby.training.plots import plot_finding

        assert self.plot_dir is not None
        plot_finding(finding, self.model or self.profile, self.plot_dir / name)


def _paced(recording: Recording, speed: float) -> Iterator[Samples]:
    """Small blocks, each at the moment when its last sample would have been heard."""
    per_s = recording.rate_hz * speed
    size, due_s = max(1, round(per_s * PACED_BLOCK_S)), time.monotonic()
    for block in recording.blocks():
        for start in range(0, len(block), size):
            piece = block[start : start + size]
            due_s += len(piece) / per_s
            time.sleep(max(0.0, due_s - time.monotonic()))
            yield piece
