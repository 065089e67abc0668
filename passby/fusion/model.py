"""The model: from the rows of an event's scans to a verdict."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from passby.arrays import Bools, Floats
from passby.fusion.accumulators import Accumulator
from passby.fusion.agents import DOUBT, MARGIN, Agent
from passby.fusion.calibration import Affine, log_sum_exp
from passby.fusion.combiners import Combiner
from passby.fusion.svm import Projection
from passby.profile import Profile

EARLY_SCANS = 3  # fewer can be one bang or gust
UNKNOWN_DROP = 0.5  # an unknown sound's score stays at least this far under the threshold, and under 0
DOUBTED_DROP = 0.05  # doubt alone takes a score this far under the threshold and the prior, and no further
DOUBT_ZONE = 0.7  # this near to the gate's border, a sound starts to lose score
DOUBT_COST = 12.0  # and this steeply
EARLY_CAUTION = 0.2  # widens that zone for early alerts, whose few scans can mislead the gate


@dataclass(frozen=True)
class Verdict:
    """`target` is `llr` > `threshold`. `probability` is that of a target, if a share `prior` of passes are."""

    llr: float
    threshold: float
    target: bool
    label: str
    scores: dict[str, float]
    probability: float
    prior: float


@dataclass(frozen=True)
class Evidence:
    """What each of an event's n scans says, before accumulation."""

    weights: Floats  # (n,)
    llrs: Floats  # (n,) target against clutter
    readings: Floats  # (n, agents, 3), as `Agent.read` gives them
    type_scores: Floats  # (n, agents)

    def __len__(self) -> int:
        return len(self.llrs)

    def __getitem__(self, scans: slice) -> "Evidence":
        return Evidence(self.weights[scans], self.llrs[scans], self.readings[scans], self.type_scores[scans])

    def __add__(self, later: "Evidence") -> "Evidence":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Evidence(*map(np.concatenate, pairs))

    def running_mean(self, values: Floats) -> Floats:
        """The weighted mean of (n, ...) values over the first 1, 2, ... n scans."""
        weights = self.weights.reshape(-1, *[1] * (values.ndim - 1))
        return np.asarray(np.cumsum(weights * values, axis=0) / np.cumsum(weights, axis=0))


class Typer(msgspec.Struct, frozen=True):
    """A linear discriminant between the target types. Agents never see each other's, so they confuse them."""

    projection: Projection
    offsets: Floats  # (agents,) with the type priors in them

    def scores(self, features: Floats) -> Floats:
        return np.asarray(self.projection.apply(features) + self.offsets)


class Model(msgspec.Struct, frozen=True, kw_only=True):
    id: str = ""
    profile: Profile
    agents: tuple[Agent, ...]
    priors: tuple[float, ...]  # each type's share among targets
    pfa: float
    combiner: Combiner
    accumulator: Accumulator
    typer: Typer | None = None
    doubt_limits: Floats | None = None  # (agents, 2); past either, the sound is not of that type
    threshold: float = 0.0
    early_threshold: float | None = None
    calibration: Affine = Affine()

    @property
    def targets(self) -> list[str]:
        return [agent.name for agent in self.agents]

    def evidence(self, rows: Floats, readings: Floats | None = None) -> Evidence:
        """Score the rows of scans. Training passes held-out `readings` in place of the agents' own."""
        level_db, features = rows[:, 0].astype(np.float64), rows[:, 1:]
        if readings is None:
            readings = np.stack([agent.read(features) for agent in self.agents], axis=1)
        margins = readings[:, :, MARGIN]
        return Evidence(
            10 ** (self.profile.fusion.level_weighting * level_db / 10),
            self.combiner.llr(margins),
            readings,
            self.typer.scores(features) if self.typer else self.combiner.type_scores(margins),
        )

    def total(self, evidence: Evidence) -> tuple[float, bool]:
        """The accumulated score less the gate's doubt, and whether the sound is known."""
        is_known, penalties = self.doubt(evidence)
        score = self.accumulator.total(evidence.llrs, evidence.weights)
        return score - float(penalties[-1]), bool(is_known[-1])

    def early_scores(self, evidence: Evidence) -> Floats:
        """The running score after each scan; -inf while it is too soon, or the sound unknown."""
        is_known, penalties = self.doubt(evidence, EARLY_CAUTION)
        scores = np.where(is_known, evidence.running_mean(evidence.llrs) - penalties, -np.inf)
        scores[: EARLY_SCANS - 1] = -np.inf
        return scores

    def early_alerts(self, evidence: Evidence) -> Bools:
        """After each scan: whether the sequential test says target."""
        if self.early_threshold is None:
            return np.zeros(len(evidence), bool)
        return self.early_scores(evidence) > self.early_threshold

    def judge(self, evidence: Evidence) -> Verdict:
        """The verdict on one or more scans."""
        llr, is_known = self.total(evidence)
        slope, offset = self.calibration.slope, self.calibration.offset
        no_evidence = min(self.threshold, -offset / slope if slope > 0 else 0.0)
        if not is_known:
            llr = min(llr, no_evidence, 0.0) - UNKNOWN_DROP
        elif llr <= self.threshold:
            # Doubt can withhold an alert, but it is no evidence that a vehicle is clutter.
            undoubted = self.accumulator.total(evidence.llrs, evidence.weights)
            llr = max(llr, min(undoubted, no_evidence - DOUBTED_DROP))
        types = evidence.running_mean(evidence.type_scores)[-1]
        prior = self.profile.fusion.prior
        log_odds = self.calibrated(llr) + math.log(prior / (1 - prior))
        return Verdict(
            llr=llr,
            threshold=self.threshold,
            target=llr > self.threshold,
            label=self.agents[int(types.argmax())].name,
            scores=dict(zip(self.targets, (llr + types - log_sum_exp(types)).tolist(), strict=True)),
            probability=0.5 + 0.5 * math.tanh(log_odds / 2),
            prior=prior,
        )

    def calibrated(self, llr: float) -> float:
        """An event's score as a true log likelihood ratio: scans are not independent, so it is not one yet."""
        return self.calibration.slope * llr + self.calibration.offset

    def doubt(self, evidence: Evidence, caution: float = 0.0) -> tuple[Bools, Floats]:
        """After each scan, by the gate of the likeliest type: is the sound known, and what does doubt cost?"""
        if self.doubt_limits is None:
            return np.ones(len(evidence), bool), np.zeros(len(evidence))
        likeliest = evidence.running_mean(evidence.type_scores).argmax(axis=1)
        doubts = evidence.running_mean(evidence.readings[:, :, DOUBT])[np.arange(len(evidence)), likeliest]
        limits = self.doubt_limits[likeliest]
        excess = doubts[:, 0] - np.maximum(limits[:, 0], 0) + DOUBT_ZONE + caution
        return np.asarray((doubts <= limits).all(axis=1)), DOUBT_COST * np.maximum(excess, 0)
