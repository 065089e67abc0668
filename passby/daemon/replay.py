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
from passby.daemon.suitability import checked
from passby.errors import PassbyError, require_extra
from passby.fusion.model import Model
from passby.parallel import reading_cost_s, run_jobs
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
    job = _Job(model, model.profile if model else profile, channel, start_time, speed, plot_dir)
    numbered: list[tuple[int, Path | Recording]] = list(enumerate(items, 1))
    if len(items) > 1 and speed is None:
        cost_s = reading_cost_s(item for item in items if isinstance(item, Path))
        batches = run_jobs(job, numbered, task="Replaying", progress=progress, cost_s=cost_s)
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
            recording = open_recording(source, channel=self.channel) if isinstance(source, Path) else source
            name = Path(recording.name)
            profile = self.profile or load_profile("acids" if name.suffix.lower() == ".mat" else "road")
            stream = Stream(recording.name, self.start_time or recording.start_time)
            for finding in self._findings(checked(recording, profile), profile, progress):
                yield stream, dataclasses.replace(finding, clip=None)  # months of clips would fill the memory
                if self.plot_dir is not None and finding.topic == "event":
                    from passby.training.plots import plot_finding

                    picture = self.plot_dir / f"{number}-{name.stem[:60]}-{finding.cpa_s:.1f}s.png"
                    plot_finding(finding, self.model or profile, picture)
        except PassbyError as error:
            yield error

    def _findings(self, recording: Recording, profile: Profile, progress: Progress) -> Iterator[Finding]:
        detector = Detector(self.model, rate_hz=recording.rate_hz, profile=profile)
        count = 0
        for samples in recording.blocks() if self.speed is None else _paced(recording, self.speed):
            yield from detector.push(samples)
            count += len(samples)
            if recording.duration_s:
                progress(recording.name, count / recording.rate_hz, recording.duration_s)
        yield from detector.flush()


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
