"""A stored pass's sound and picture."""

import io

import numpy as np
import soundfile
import soxr
from msgspec.structs import replace

from passby.arrays import Clip
from passby.console.sensor import LocalSensor
from passby.detection.explain import explain
from passby.detection.findings import Finding
from passby.errors import PassbyError
from passby.messaging.messages import Event
from passby.storage.clips import find_clip, read_clip
from passby.storage.state import StateDir
from passby.training.plots import plot_finding

MIN_PLAYABLE_HZ = 16_000
PLAYBACK_PEAK = 0.8


def playable(state: StateDir, event: Event) -> bytes:
    """The clip as a WAV that every browser plays, turned up to be heard."""
    samples, rate_hz, _ = _clip(state, event)
    playable_hz = max(MIN_PLAYABLE_HZ, round(rate_hz))
    samples = soxr.resample(samples - samples.mean(), rate_hz, playable_hz)
    content = io.BytesIO()
    soundfile.write(
        content, samples * (PLAYBACK_PEAK / np.abs(samples).max(initial=1e-6)), playable_hz, format="WAV"
    )
    return content.getvalue()


def picture(sensor: LocalSensor, event: Event) -> bytes:
    """A PNG of the pass as the present model hears it, which need not be the one that judged it."""
    clip, model = _clip(sensor.state, event), sensor.model()
    # Seconds count from the clip's start, as the player's do.
    start_s, cpa_s, end_s = (time_s - clip.start_s for time_s in (event.start_s, event.cpa_s, event.end_s))
    sound = clip._replace(start_s=0.0)
    verdict = explain(sound, model, (start_s, cpa_s, end_s)).verdict if model else None
    is_same = model is not None and model.id == event.model
    if verdict and is_same and event.llr is not None:  # as the sensor reported it
        verdict = replace(verdict, llr=event.llr, target=event.target, label=event.label)
    finding = Finding(
        topic="event",
        number=0,
        offset_s=end_s,
        start_s=start_s,
        cpa_s=cpa_s,
        end_s=end_s,
        alerted=is_same and event.alerted,
        verdict=verdict,
        vehicle=event.vehicle,
        clip=sound,
    )
    content = io.BytesIO()
    plot_finding(finding, model or sensor.profile(), content)
    return content.getvalue()


def _clip(state: StateDir, event: Event) -> Clip:
    if (path := find_clip(state, event.event_id)) is None:
        raise PassbyError("this pass has no clip: it was too old to keep, or clips are turned off")
    clip = read_clip(path)
    return clip._replace(samples=clip.loudest_channel())
