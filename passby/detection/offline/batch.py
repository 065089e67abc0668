"""What `classify` and `replay` share: hearing recordings one by one or on workers, and numbering the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from passby.audio.joining import JoinedFiles, find_runs
from passby.audio.recording import Recording, find_recordings
from passby.detection.findings import Finding
from passby.detection.reporting import Stream, to_message
from passby.errors import PassbyError
from passby.files import Paths, as_paths
from passby.fusion.model import Model
from passby.heap import reuse_freed_memory
from passby.messaging.messages import Alert, Event, Sender, Withdrawal, new_token
from passby.parallel import reading_cost_s, run_jobs
from passby.profile import Profile, load_profile
from passby.progress import Progress, no_progress

LOPSIDED_SHARE = 0.7  # a stream with this much of the work is better divided itself

OnError = Callable[[PassbyError], None]
Plot = Callable[[Finding, Model | Profile, str], None]  # draws an event under a name
_Item = tuple[int, Sequence[Path | Recording]]  # one stream
_Result = tuple[Stream, Finding] | PassbyError


def raise_error(error: PassbyError) -> None:
    """The default `OnError`: a bad file ends the batch."""
    raise error


def profile_for(recording: Recording, model: Model | None, profile: Profile | None) -> Profile:
    """The model's, or else the one given, or else the one that suits the kind of file."""
    if model is not None:
        return model.profile
    return profile or load_profile("acids" if recording.name.lower().endswith(".mat") else "road")


@dataclass(frozen=True, kw_only=True)
class Batch:
    """All that a worker needs to hear one recording."""

    hear: Callable[[JoinedFiles, Profile, Progress], Iterable[Finding]]
    model: Model | None
    profile: Profile | None  # if there is no model
    channel: int | None
    start_time: datetime | None
    plot: Plot | None
    joins_files: bool = False  # whose times run on from one to the next

    def messages(
        self,
        sources: Paths | Recording,
        *,
        on_workers: bool,
        sender: Sender,
        progress: Progress,
        on_error: OnError,
    ) -> Iterator[Alert | Event | Withdrawal]:
        """In the order of the files, with folders opened out."""
        paths = [] if isinstance(sources, Recording) else find_recordings(as_paths(sources))
        if self.start_time is not None and len(paths) > 1:
            raise PassbyError(f"a start time is for one recording, but there are {len(paths)}")
        runs = find_runs(paths) if self.joins_files else [[path] for path in paths]
        items: list[_Item] = [(1, [sources])] if isinstance(sources, Recording) else list(enumerate(runs, 1))
        costs_s = [reading_cost_s(run) + (self.plot is not None) for run in runs]
        is_lopsided = self.joins_files and max(costs_s, default=0) > LOPSIDED_SHARE * sum(costs_s)
        if on_workers and len(items) > 1 and not is_lopsided:
            lists = run_jobs(
                self._all_results, items, task="Listening", progress=progress, cost_s=sum(costs_s)
            )
            results = (result for results in lists for result in results)
        else:
            results = (result for item in items for result in self._results(item, progress))
        for result in results:
            if isinstance(result, PassbyError):
                on_error(result)
            else:
                yield to_message(result[1], result[0], sender)

    def _all_results(self, item: _Item) -> list[_Result]:
        return list(self._results(item, no_progress))

    def _results(self, item: _Item, progress: Progress) -> Iterator[_Result]:
        number, sources = item
        reuse_freed_memory()
        try:
            files, stream_id = JoinedFiles(sources, channel=self.channel), new_token()
            profile = profile_for(files.recording, self.model, self.profile)
            for finding in self.hear(files, profile, progress):
                part = files.part_at(finding.cpa_s)
                finding = _counted_from(finding, part.offset_s)
                stream = Stream(part.name, self.start_time or part.start_time, stream_id)
                yield stream, replace(finding, clip=None)  # months of clips would fill the memory
                if self.plot is not None and finding.topic == "event":
                    name = f"{number}-{Path(part.name).stem[:60]}-{finding.cpa_s:.1f}s"
                    self.plot(finding, self.model or profile, name)
            yield from files.errors
        except PassbyError as error:
            yield error


def _counted_from(finding: Finding, origin_s: float) -> Finding:
    """With the times of a file that starts `origin_s` into the stream. A pass may end in the next file."""
    return replace(
        finding,
        offset_s=finding.offset_s - origin_s,
        start_s=max(0.0, finding.start_s - origin_s),
        cpa_s=finding.cpa_s - origin_s,
        end_s=finding.end_s - origin_s,
        clip=finding.clip and finding.clip._replace(start_s=finding.clip.start_s - origin_s),
    )
