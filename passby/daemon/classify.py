"""One verdict for a whole recording, at its loudest point."""

from passby.audio.recording import Recording
from passby.daemon.findings import Clip, Finding
from passby.daemon.suitability import checked
from passby.dsp.envelope import Loudest
from passby.dsp.resample import Resampler
from passby.dsp.scans import scanner_for
from passby.fusion.model import Model
from passby.profile import Profile


def find_loudest(recording: Recording, profile: Profile) -> Loudest:
    """Listen to all of a recording, and keep the stretch around its loudest point at the profile's rate."""
    recording = checked(recording, profile)
    resampler, loudest = (
        Resampler(recording.rate_hz, profile.rate_hz),
        Loudest(profile.passes, profile.rate_hz),
    )
    for block in recording.blocks():
        loudest.push(resampler.push(block))
    loudest.push(resampler.flush())
    loudest.flush()
    return loudest


def classify_recording(recording: Recording, model: Model) -> Finding:
    """The `event` at a recording's loudest point. It raises no alert, so `alerted` is false."""
    rate_hz = model.profile.rate_hz
    loudest = find_loudest(recording, model.profile)
    return Finding(
        topic="event",
        number=0,
        offset_s=loudest.heard / rate_hz,
        start_s=loudest.start / rate_hz,
        cpa_s=loudest.cpa / rate_hz,
        end_s=(loudest.start + len(loudest.samples)) / rate_hz,
        alerted=False,
        model_id=model.id,
        verdict=model.judge(model.evidence(scanner_for(model.profile).scan(loudest.samples))),
        clip=Clip(loudest.samples, rate_hz, loudest.start / rate_hz),
    )
