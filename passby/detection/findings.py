"""What the detector reports."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from passby.arrays import Clip
from passby.detection.motion import Motion
from passby.dsp.loudness import Loudness
from passby.fusion.model import Model, Verdict

NO_MOTION = Motion()


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """An alert, its withdrawal, or a closed event. Times are seconds into the stream.

    All three share their pass's `number`. A provisional alert's `cpa_s` and `end_s` are the moment it was raised.
    """

    topic: Literal["alert", "event", "withdrawal"]
    number: int
    offset_s: float  # the last sample that the decision needed
    start_s: float
    cpa_s: float
    end_s: float
    alerted: bool = False
    model_id: str | None = None
    verdict: Verdict | None = None
    vehicle: bool = True
    provisional: bool = False
    rule: str | None = None
    motion: Motion = NO_MOTION
    loudness: Loudness | None = None
    calibrated: bool = False
    position: tuple[float, float] | None = None
    clip: Clip | None = None

    def judged(self, model: Model | None, verdict: Verdict | None, sounds_like_vehicle: bool) -> "Finding":
        """A target's type decides whether it is a vehicle, and a sound that is neither has no type."""
        if model and verdict and verdict.target:
            return replace(self, verdict=verdict, vehicle=verdict.label not in model.not_vehicles)
        verdict = verdict if verdict is None or sounds_like_vehicle else replace(verdict, label=None)
        return replace(self, verdict=verdict, vehicle=sounds_like_vehicle)
