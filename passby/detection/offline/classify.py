"""One verdict for a whole recording, on its loudest pass."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import cast

from msgspec.structs import replace

from passby.audio.channels import Multichannel
from passby.audio.joining import JoinedFiles
from passby.audio.recording import Recording
from passby.detection.cutter import PassCutter
from passby.detection.detector import DetectorOptions
from passby.detection.findings import Finding
from passby.detection.measuring import PassMeter
from passby.detection.offline.batch import Batch, OnError, Plot, raise_error
from passby.detection.offline.loudest import LoudestCutter, loudest_part
from passby.detection.suitability import checked
from passby.dsp.passes.passes import VEHICLE_ODDS
from passby.files import Paths
from passby.fusion.model import Model
from passby.messaging.messages import Event, Sender
from passby.profile import Profile
from passby.progress import Progress, no_progress
from passby.site import Site


def classify(
    sources: Paths | Recording,
    model: Model,
    *,
    channel: int | None = None,
    start_time: datetime | None = None,
    options: DetectorOptions | None = None,
    plot: Plot | None = None,
    progress: Progress = no_progress,
    on_error: OnError = raise_error,
) -> Iterator[Event]:
    """One `event` for each recording, in order. The options are those of `replay`."""
    hear = partial(_findings, model, (options or DetectorOptions()).site)
    batch = Batch(hear=hear, model=model, profile=None, channel=channel, start_time=start_time, plot=plot)
    events = batch.messages(sources, on_workers=True, sender=Sender(), progress=progress, on_error=on_error)
    return cast(Iterator[Event], events)


def classify_recording(
    recording: Recording, model: Model, site: Site | None = None, progress: Progress = no_progress
) -> Finding:
    """The `event` for a recording's loudest pass, however little it stands out. It raises no alert."""
    profile = model.profile
    cutter = PassCutter(profile, recording.rate_hz, has_looks=False)
    fixed = LoudestCutter(profile, recording.rate_hz) if profile.passes.at_loudest else None
    meter, found, passed = PassMeter(recording.rate_hz), None, None
    event = Finding(topic="event", number=0, offset_s=0, start_s=0, cpa_s=0, end_s=0)

    def blocks() -> Iterator[Multichannel]:
        for block in checked(recording, profile, progress).multichannel():
            meter.hear(block.kept_channel(), needed_from_s=cutter.earliest_s)
            if fixed:
                fixed.push(block.mono)
            yield block

    for cut in (max(cuts, key=lambda cut: cut.found.peak_db) for cuts in cutter.cut_all(blocks()) if cuts):
        if found is None or cut.found.peak_db > found.peak_db:
            found, passed = cut.found, None if fixed else cut.scans()
            event = replace(meter.measure(cut, cut.window, site or Site()), clip=cut.sound.clip(cut.window))
    if passed is None:  # as the paper cuts it; also where no sound between two silences lasts a whole scan
        clip, cpa_s, passed = fixed.flush() if fixed else loudest_part(recording, profile)
        end_s = clip.start_s + len(clip.samples) / clip.rate_hz
        event = replace(event, start_s=clip.start_s, cpa_s=cpa_s, end_s=end_s, clip=clip)
    is_vehicle = (
        found is not None and found.stands_out and max(found.likeness, found.vehicle_odds) > VEHICLE_ODDS
    )
    verdict = model.judge(model.evidence(passed)[passed.is_own])
    return replace(event, offset_s=cutter.heard_s, model_id=model.id).judged(model, verdict, is_vehicle)


def _findings(
    model: Model, site: Site, files: JoinedFiles, profile: Profile, progress: Progress
) -> list[Finding]:
    return [classify_recording(files.recording, model, site, progress)]
