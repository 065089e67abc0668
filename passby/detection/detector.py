"""The detector: samples in; alerts, withdrawals and events out."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from passby.arrays import Samples
from passby.audio.channels import Multichannel
from passby.detection.cutter import PassCutter
from passby.detection.findings import Finding
from passby.detection.observer import DetectorOptions, ObservedPass, PassObserver
from passby.detection.rules import Ruling
from passby.detection.suitability import require_rate
from passby.fusion.adaptation import SiteStatistics
from passby.fusion.model import Model, Verdict
from passby.profile import Profile

__all__ = ["Detector", "DetectorOptions", "Finding"]


class Detector(PassObserver):
    """Finds, judges and measures passes in a stream of blocks. The findings do not depend on the block size.

    To the observer it adds what builds on all earlier passes: the site's statistics, and the events' numbers.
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
        statistics: SiteStatistics | None = None,
    ) -> None:
        self.statistics, self._number = SiteStatistics() if statistics is None else statistics, 0
        super().__init__(
            model, rate_hz=rate_hz, profile=profile, start_s=start_s, start_time=start_time, options=options
        )

    @property
    def heard_s(self) -> float:
        return self.cutter.heard_s

    @property
    def dense(self) -> bool:
        """Whether the traffic is too dense to count."""
        return self.heard_s < self.density.dense_until_s

    def push(self, samples: Samples | Multichannel) -> list[Finding]:
        """Take the next block, shaped (frames,) or (frames, channels). The detector keeps no reference to it."""
        return self.judge(self.observe(samples))

    def flush(self) -> list[Finding]:
        """The stream has come to its end: close any open event."""
        return self.judge(self.observe_end())

    def judge(self, observations: Iterable[ObservedPass]) -> list[Finding]:
        """Takes a stream's observations in order, whichever observer made them."""
        return [finding for each in observations for finding in self._findings(each)]

    def swap(self, model: Model) -> list[Finding]:
        """Go on with another model. It judges an open pass afresh, unless it cuts passes differently."""
        new, old = model.profile, self.profile
        require_rate(self._rate_hz, new)
        if (new.rate_hz, new.passes) == (old.rate_hz, old.passes):
            self._use(model, new)
            self.cutter.use(new, has_looks=self._has_looks)
            return []
        findings = self.flush()
        self._use(model, new)
        self.cutter = PassCutter(new, self._rate_hz, has_looks=self._has_looks, start_s=self.heard_s)
        return findings

    def _use(self, model: Model | None, profile: Profile) -> None:
        super()._use(model, profile)
        if model is not None:
            self.statistics.follow(model)

    def _findings(self, observed: ObservedPass) -> list[Finding]:
        event, model, verdict = observed.finding, self.model, None
        try:
            verdict = self._site_verdict(observed)
        except Exception as error:
            self._note_failure(event.cpa_s, error)
        if not (observed.is_wanted or (verdict and verdict.target)):
            return []
        event = replace(event, number=self._number, model_id=model.id if model else None)
        event = event.judged(model, verdict, event.vehicle)
        if event.provisional:
            return [event]
        findings = self._announce(event, observed.early)
        for other in observed.hidden if event.vehicle else ():
            crossing = replace(
                event,
                number=self._number,
                cpa_s=other.cpa_s or 0,
                verdict=verdict and verdict.for_hidden_vehicle(),
                motion=other,
                loudness=None,
            )
            findings += self._announce(crossing, None)
        return findings

    def _site_verdict(self, observed: ObservedPass) -> Verdict | None:
        model, verdict, passed = self.model, observed.finding.verdict, observed.unadapted
        if model and passed:
            passed = self.statistics.adapted(passed)
            verdict = model.judge(model.evidence(passed)[passed.is_own])
        if not (model and verdict):
            return None
        verdict = model.with_prior(verdict, self.statistics.target_share or verdict.prior)
        if observed.is_traffic:
            self.statistics.add_vehicle(model, passed, verdict)
        return verdict

    def _announce(self, event: Finding, early: Ruling | None) -> list[Finding]:
        ruling = self.ruling(event)
        self._number += 1
        if ruling.alert or early:
            event = replace(event, alerted=True)
        if ruling.alert and not early:
            return [replace(event, topic="alert", rule=ruling.rule, clip=None), event]
        if early and early.needs_target and not ruling.alert:
            return [replace(event, topic="withdrawal", clip=None), event]
        return [event]
