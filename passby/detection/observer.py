"""The first half of the detector: it finds, scans and measures passes.

Nothing here remembers more than a few minutes, so the parts of a long recording can be observed apart.
"""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from passby.arrays import Frames, PassScans, Samples, Scans
from passby.audio.channels import Multichannel
from passby.audio.formats.source import BLOCK_S, MAX_CHANNELS
from passby.detection.cutter import PassCutter, PreparedBlock
from passby.detection.density import DensityMeter
from passby.detection.findings import Finding
from passby.detection.measuring import PassMeter, hidden_vehicles
from passby.detection.motion import Motion
from passby.detection.rules import Rule, Ruling, Sighting, apply_rules
from passby.detection.sound import Cut, scans_of
from passby.detection.suitability import require_rate
from passby.dsp.features.scans import scanner_for
from passby.dsp.passes.finder import MEMORY, SIDE
from passby.dsp.passes.passes import DOUBTFUL_ODDS, VEHICLE_ODDS
from passby.dsp.passes.ticks import tick_analyser
from passby.errors import PassbyError
from passby.fusion.model import Evidence, Model, Verdict
from passby.parallel import made_ahead
from passby.profile import Profile, load_profile
from passby.site import Site, load_zone

log = logging.getLogger(__name__)

MOVING_ODDS = -4.0  # with these or better, a sound that sweeps past the microphones is a vehicle
BUSY_VEHICLES, BUSY_S, BUSY_ODDS, SURE_ODDS = 3, 60.0, 1.0, 2.0


@dataclass(frozen=True, kw_only=True)
class DetectorOptions:
    """The parts of a sensor's configuration that the detector follows."""

    site: Site = Site()  # noqa: RUF009
    rules: Sequence[Rule] = ()
    other_sounds: bool = False  # whether sounds that are plainly no vehicle are events too


class Scored(NamedTuple):
    passed: PassScans
    evidence: Evidence | None  # None where the scans must first be adapted to the site


class ObservedPass(msgspec.Struct, frozen=True):
    """A provisional alert or a closed pass."""

    finding: Finding  # `vehicle` goes by its sound and motion alone, and any verdict has the profile's prior
    unadapted: PassScans | None  # in place of a verdict, where they must first be adapted to the site
    early: Ruling | None  # of the pass's provisional alert
    is_wanted: bool = True  # whether it is an event even if it is no target
    is_traffic: bool = False  # whether it tells what the site's vehicles are like
    hidden: Sequence[Motion] = ()  # other vehicles under the same peak


class PassObserver:
    """With no model, passes are found by `profile` (by default, `road`).

    `start_s` is the stream's time at the first sample, and `start_time` the date at time 0, which rules with
    hours need.
    """

    def __init__(
        self,
        model: Model | None,
        *,
        rate_hz: float,
        profile: Profile | None = None,
        start_s: float = 0.0,
        start_time: datetime | None = None,
        options: DetectorOptions | None = None,
    ) -> None:
        self.options, self.start_time = options or DetectorOptions(), start_time
        self.density = DensityMeter()
        self.last_error: Exception | None = None  # of scoring; for the caller to report and clear
        self._rate_hz, self._meter = rate_hz, PassMeter(rate_hz, start_s)
        self._use(model, model.profile if model else profile or load_profile("road"))
        self.cutter = PassCutter(self.profile, rate_hz, has_looks=self._has_looks, start_s=start_s)
        self._early: Ruling | None = None  # of the open pass's provisional alert
        self._sure_s: deque[float] = deque(maxlen=BUSY_VEHICLES)  # the CPAs of clear vehicles
        self._vehicles_s: deque[float] = deque(maxlen=3)  # the latest CPAs

    @property
    def memory_s(self) -> float:
        """Sound from longer ago than this has no bearing on what it observes."""
        return BUSY_S + (MEMORY + 3 * SIDE) * tick_analyser(self.profile.rate_hz).tick_s

    def observe(self, samples: Samples | Multichannel) -> list[ObservedPass]:
        return [each for block in self._prepare(samples) for each in self._observe_block(block)]

    def observe_all(self, blocks: Iterable[Samples | Multichannel]) -> Iterator[list[ObservedPass]]:
        """As `observe` for each block. Inside `passby.workers`, a second core reads and resamples ahead."""
        return map(self._observe_block, made_ahead(part for each in blocks for part in self._prepare(each)))

    def observe_end(self) -> list[ObservedPass]:
        return [each for cuts in self.cutter.flush() for each in self._observe(cuts)]

    def ruling(self, finding: Finding) -> Ruling:
        verdict, motion = finding.verdict, finding.motion
        sighting = Sighting(
            self.start_time and self.start_time + timedelta(seconds=finding.cpa_s),
            finding.vehicle,
            verdict.label if verdict and verdict.target else None,
            motion.direction,
            motion.speed_kmh,
            finding.loudness.peak_db if finding.loudness else None,
        )
        return apply_rules(self.options.rules, sighting, load_zone(self.options.site.timezone))

    @property
    def _has_looks(self) -> bool:
        return self.model is not None and self.model.early_threshold is not None

    def _use(self, model: Model | None, profile: Profile) -> None:
        require_rate(self._rate_hz, profile)
        self.model, self.profile = model, profile
        scanner_for(profile)  # its tables are built now, not while the first alert waits

    def _note_failure(self, time_s: float, error: Exception) -> None:
        """One bad pass must not stop a sensor."""
        log.error("a pass at %.1f s could not be scored: %r", time_s, error)
        self.last_error = error

    def _prepare(self, samples: Samples | Multichannel) -> Iterator[tuple[Frames, PreparedBlock]]:
        """With the heard channel as it came, for loudness."""
        if not isinstance(block := samples, Multichannel):
            frames = np.array(samples, np.float32)
            if frames.ndim not in (1, 2) or frames.shape[1:] > (MAX_CHANNELS,):
                raise PassbyError(f"a block is shaped (frames,) or (frames, channels), not {frames.shape}")
            block = Multichannel(frames[:, None] if frames.ndim == 1 else frames, 0)
        step = round(BLOCK_S * self._rate_hz)  # longer blocks are taken in parts, which bounds the memory
        parts = (
            [block] if len(block) <= step else (block[at : at + step] for at in range(0, len(block), step))
        )
        return ((part.kept_channel(), self.cutter.prepare(part)) for part in parts)

    def _observe_block(self, prepared: tuple[Frames, PreparedBlock]) -> list[ObservedPass]:
        source, block = prepared
        self._meter.hear(source, needed_from_s=self.cutter.earliest_s)
        return [each for cuts in self.cutter.cut(block) for each in self._observe(cuts)]

    def _observe(self, cuts: list[Cut]) -> Iterator[ObservedPass]:
        heard = [(cut, odds) for cut in cuts if (odds := self._odds(cut)) is not None]
        scored = self._scored([cut for cut, odds in heard if self._may_be_target(cut, odds)])
        for cut, odds in heard:
            if cut in scored and not self._early:
                try:
                    yield from self._early_alert(cut, scored[cut])
                except Exception as error:
                    self._note_failure(cut.times_s[1], error)
            if not cut.found.is_open:
                yield from self._closed(cut, odds, scored.get(cut))

    def _odds(self, cut: Cut) -> float | None:
        """That a pass is a vehicle; None if it is not worth judging, and even odds while it is open."""
        found, cpa_s = cut.found, cut.times_s[1]
        if found.is_open:
            return 0.0
        if not (cut.looks or found.stands_out):
            return None
        # Where vehicles have just passed, a sound is likelier to be one.
        is_busy = len(self._sure_s) == BUSY_VEHICLES and cpa_s - self._sure_s[0] < BUSY_S
        odds = found.vehicle_odds + BUSY_ODDS * (is_busy and not found.is_far)
        if odds >= DOUBTFUL_ODDS:
            self.density.add(cpa_s, is_crowded=found.is_crowded)
        if found.vehicle_odds > SURE_ODDS:
            self._sure_s.append(cpa_s)
        return odds if odds > VEHICLE_ODDS or found.is_distinct or cut.looks else None

    def _may_be_target(self, cut: Cut, odds: float) -> bool:
        if self.model is None:
            return False
        if cut.found.is_open:
            return bool(cut.long_looks)
        if odds >= DOUBTFUL_ODDS or self.options.other_sounds or cut.long_looks or self._early:
            return True
        limits = self.model.least_likeness  # under them all, no gate would let it through
        return limits is None or cut.found.likeness >= limits.min()

    def _scored(self, cuts: list[Cut]) -> dict[Cut, Scored]:
        """All at once, which costs far less than one by one."""
        if not (self.model and cuts):
            return {}
        try:
            passes = scans_of(cuts, self.model.are_suspects)
            wanted = {
                cut: passed
                for cut, passed in zip(cuts, passes, strict=True)
                if not cut.found.is_open or passed.look_from.max() >= 0
            }
            if self.model.ordinary_passage is not None or not wanted:
                return {cut: Scored(passed, None) for cut, passed in wanted.items()}
            lengths = [len(each.scans) for each in wanted.values()]
            joined = PassScans.whole(Scans.join([each.scans for each in wanted.values()]))
            likeness = np.repeat([each.likeness for each in wanted.values()], lengths)
            evidence = self.model.evidence(joined._replace(likeness=likeness))
        except Exception as error:
            if len(cuts) > 1:
                return {each: scored for cut in cuts for each, scored in self._scored([cut]).items()}
            self._note_failure(cuts[0].times_s[1], error)
            return {}
        return {
            cut: Scored(passed, evidence[end - len(passed.scans) : end])
            for (cut, passed), end in zip(wanted.items(), accumulate(lengths), strict=True)
        }

    def _early_alert(self, cut: Cut, scored: Scored) -> list[ObservedPass]:
        (passed, evidence), model = scored, self.model
        if model is None or evidence is None or passed.look_from.max() < 0:
            return []
        # The pass's own texture is not known yet, so each look brings its own.
        evidence = replace(evidence, likeness=np.full(len(evidence), np.inf))
        for scan in model.early_scans(evidence, passed.look_from):
            look = cut.look_ending_with(passed, scan)
            seen = evidence[passed.look_from[scan] : scan + 1]
            seen = replace(seen, likeness=np.full(len(seen), look.found.likeness))
            if (verdict := model.judge(seen, threshold=model.early_threshold)).target:
                alert = self._meter.measure(cut, look, self.options.site, self._vehicles_s)
                alert = alert.judged(model, verdict, True)
                if (ruling := self.ruling(alert)).alert:
                    self._early = ruling
                    alert = replace(alert, topic="alert", alerted=True, provisional=True, rule=ruling.rule)
                    return [ObservedPass(alert, None, ruling)]
        return []

    def _closed(self, cut: Cut, odds: float, scored: Scored | None) -> list[ObservedPass]:
        early, self._early, site = self._early, None, self.options.site
        is_wanted = odds >= DOUBTFUL_ODDS or early is not None or self.options.other_sounds
        if not (is_wanted or scored or (odds >= MOVING_ODDS and cut.sound.channels > 1)):
            return []
        event = self._meter.measure(cut, cut.window, site, self._vehicles_s)
        is_vehicle = odds > VEHICLE_ODDS or (odds >= MOVING_ODDS and event.motion.has_sweep)
        hidden = hidden_vehicles(cut, event.motion, site, self._vehicles_s) if is_vehicle else []
        if is_wanted := is_wanted or is_vehicle:
            self._vehicles_s += [event.cpa_s, *(each.cpa_s or 0 for each in hidden)]
        verdict = self._verdict(scored, event.cpa_s) if scored else None
        event = replace(event, vehicle=is_vehicle, verdict=verdict, clip=cut.sound.clip(cut.window))
        unadapted = scored.passed if scored and scored.evidence is None else None
        return [ObservedPass(event, unadapted, early, is_wanted, odds > VEHICLE_ODDS, hidden)]

    def _verdict(self, scored: Scored, cpa_s: float) -> Verdict | None:
        (passed, evidence), model = scored, self.model
        try:
            if model and evidence:
                return model.judge(evidence if passed.is_own.all() else evidence[passed.is_own])
        except Exception as error:
            self._note_failure(cpa_s, error)
        return None
