"""A pass's measurements: its times, loudness and motion."""

import math
from collections.abc import Sequence
from dataclasses import replace

from passby.arrays import Frames
from passby.detection.findings import NO_MOTION, Finding
from passby.detection.motion import Motion, measure_motion, span_s
from passby.detection.sound import Cut, Window
from passby.dsp.framing import Tape
from passby.dsp.loudness import measure_loudness
from passby.site import Site

LEAD_S = 0.3  # in which the sound level meter settles, before a pass begins
SEARCH_STEP_S = 1.6
EDGE_S = 0.4  # at a dip, one vehicle's tail and the next one's head look like a sweep the other way
LEAST_HEADWAY_S = 1.3
MAX_HIDDEN_WIDTH_S = 1.0  # slower sweeps overlap too much to be told apart


class PassMeter:
    """It must `hear` each block before the passes in it are measured. `start_s` is the first sample's time."""

    def __init__(self, rate_hz: float, start_s: float = 0.0) -> None:
        self._rate_hz, self._start_s = rate_hz, start_s
        self._tape = Tape()  # at the input's own rate, since loudness is over its whole band

    def hear(self, samples: Frames, *, needed_from_s: float) -> None:
        """It keeps the samples, until no pass can begin among them."""
        self._tape.forget_before(self._position(needed_from_s - LEAD_S))
        self._tape.append(samples)

    def measure(self, cut: Cut, window: Window, site: Site, neighbours_s: Sequence[float] = ()) -> Finding:
        """An event with no verdict, for a pass or a look at it. `neighbours_s` are other passes' CPAs."""
        offset_s, start_s, cpa_s, end_s = map(
            cut.sound.seconds, (window.ready, window.start, window.cpa, window.end)
        )
        lead, start, end = map(self._position, (start_s - LEAD_S, start_s, end_s))
        lead = max(lead, self._tape.start)
        return Finding(
            topic="event",
            number=0,
            offset_s=offset_s,
            start_s=start_s,
            cpa_s=cpa_s,
            end_s=end_s,
            motion=_motion(cut, window, site, neighbours_s) if cut.sound.channels > 1 else NO_MOTION,
            loudness=measure_loudness(
                self._tape.read(lead, end), self._rate_hz, site.full_scale_db_spl, first=max(start - lead, 0)
            ),
            calibrated=site.full_scale_db_spl is not None,
            position=site.position,
        )

    def _position(self, time_s: float) -> int:
        return round((time_s - self._start_s) * self._rate_hz)


def hidden_vehicles(cut: Cut, own: Motion, site: Site, neighbours_s: Sequence[float]) -> list[Motion]:
    """Other vehicles under the same peak of the level, which only their sweeps show.

    One that goes the same way could be a trailer or a tram's next bogie, so it counts only among cars.
    """
    sound, window, found = cut.sound, cut.window, cut.found
    if own.cpa_s is None:
        return []
    start_s, cpa_s, end_s = cut.times_s
    others = [own.crossing] if own.crossing and start_s < (own.crossing.cpa_s or 0) < end_s else []
    if (own.width_s or 0) > MAX_HIDDEN_WIDTH_S:
        return others

    def sweeps_near(time_s: float) -> Motion:
        known_s = [*neighbours_s, *(each.cpa_s or 0 for each in (own, *others))]
        place = window._replace(cpa=window.cpa + (time_s - cpa_s) * sound.rate_hz)
        return _motion(cut, place, site, known_s, width_s=0)

    def is_another(other: Motion) -> bool:
        same_way_s = (each.cpa_s or 0 for each in (own, *others) if each.direction == other.direction)
        headway_s = min((abs((other.cpa_s or 0) - time_s) for time_s in same_way_s), default=math.inf)
        is_inside = other.cpa_s is not None and start_s + EDGE_S < other.cpa_s < end_s - EDGE_S
        return is_inside and headway_s >= LEAST_HEADWAY_S and (headway_s == math.inf or not found.has_lines)

    for time_s in (cpa_s + step * SEARCH_STEP_S for step in (-1, 1, -2, 2, -3, 3)):
        if (
            start_s < time_s < end_s
            and (heard := sweeps_near(time_s)).cpa_s is not None
            and is_another(heard)
        ):
            centred = sweeps_near(heard.cpa_s)  # a sweep at the edge of a search is pulled inwards
            if centred.direction == heard.direction and is_another(centred):
                others.append(centred)
    # Microphones that do not face the road squarely hear each level peak to one side of its sweep.
    lead_s = cpa_s - own.cpa_s
    return [
        replace(each, cpa_s=(each.cpa_s or 0) + lead_s * (each.direction == own.direction)) for each in others
    ]


def _motion(
    cut: Cut, window: Window, site: Site, neighbours_s: Sequence[float], width_s: float | None = None
) -> Motion:
    sound = cut.sound
    width_s = window.found.width * sound.finder.analyser.tick_s if width_s is None else width_s
    reach = span_s(sound.rate_hz, width_s) * sound.rate_hz
    frames, _, start_s = sound.audio(
        max(window.cpa - reach, window.earliest), min(window.cpa + reach, window.ready)
    )
    cpa_s = sound.seconds(window.cpa)
    return measure_motion(
        frames,
        sound.rate_hz,
        cpa_s,
        site,
        start_s=start_s,
        width_s=width_s,
        neighbours_s=neighbours_s,
    )
