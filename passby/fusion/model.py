"""The model: from the scans of a pass to a verdict."""

import math

import msgspec
import numpy as np

from passby.arrays import Bools, Floats, Ints, PassScans
from passby.fusion.accumulators import Accumulator
from passby.fusion.agents import GATE, MARGIN, Agent
from passby.fusion.calibration import Affine, log_sum_exp
from passby.fusion.combiners import Combiner
from passby.fusion.svm import Projection
from passby.profile import Profile

GATE_ZONE = 0.7  # this near to the gate's border, a sound starts to lose score
GATE_SLOPE = 12.0  # and this steeply
EARLY_ZONE = 0.2  # widens that zone for early alerts, whose few scans can mislead the gate
PENALTY_GAP, UNKNOWN_GAP = 0.05, 0.5
OFF = 1e-300  # stands in for a prior of 0, which has no logarithm


class Verdict(msgspec.Struct, frozen=True):
    """`target` is `llr` > `threshold`. `probability` is that of a target, if a share `prior` of passes are.

    `label` is a target's type; otherwise the clutter type that the pass most resembles, if the model knows any.
    """

    llr: float
    threshold: float
    target: bool
    label: str | None
    scores: dict[str, float]
    probability: float
    prior: float

    @property
    def likeliest(self) -> str:
        """The type that it would be, if it were a target."""
        return max(self.scores, key=self.scores.__getitem__)

    def for_hidden_vehicle(self) -> "Verdict":
        """For one that was heard only by its sweep. The sound is the louder one's, and speaks for no target."""
        llr = min(self.llr, self.threshold, 0.0)
        scores = {name: score - self.llr + llr for name, score in self.scores.items()}
        return Verdict(
            llr, self.threshold, False, None, scores, min(self.probability, self.prior), self.prior
        )


class Evidence(msgspec.Struct, frozen=True):
    """What each of a pass's n scans says, before accumulation."""

    weights: Floats  # (n,)
    llrs: Floats  # (n,) target against clutter
    outputs: Floats  # (n, agents, 3), as `Agent.outputs` gives them
    type_scores: Floats  # (n, agents)
    clutter_scores: Floats  # (n, clutter types)
    likeness: Floats  # (n,) the same for all

    def __len__(self) -> int:
        return len(self.llrs)

    def __getitem__(self, scans: slice | Bools) -> "Evidence":
        return Evidence(*[values[scans] for values in msgspec.structs.astuple(self)])

    def shares(self, starts: Ints, stops: Ints) -> Floats:
        """(ranges, n): the weights that give the mean over each of some ranges of scans."""
        numbers = np.arange(len(self))
        weights = ((starts[:, None] <= numbers) & (numbers < stops[:, None])) * self.weights
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def mean(self, values: Floats) -> Floats:
        """Of (n, k) values."""
        return np.asarray(self.weights @ values / self.weights.sum())


class Discriminant(msgspec.Struct, frozen=True):
    """A linear discriminant between types. Agents never see each other's types, so they confuse them."""

    projection: Projection
    offsets: Floats  # (types,) with the logs of their priors in them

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
    target_discriminant: Discriminant | None = None
    clutter_types: tuple[str, ...] = ()
    clutter_discriminant: Discriminant | None = None
    gate_limits: Floats | None = None  # (agents, 2); past either, the sound is not of that type
    least_likeness: Floats | None = None  # (agents,) nor is it, if it sounds less like a vehicle than this
    not_vehicles: tuple[str, ...] = ()  # targets that do not count as traffic, such as helicopters
    ordinary_passage: Floats | None = None  # of the training sites' clutter
    threshold: float = 0.0
    early_threshold: float | None = None
    calibration: Affine = Affine()

    @property
    def targets(self) -> list[str]:
        return [agent.name for agent in self.agents]

    def evidence(self, passed: PassScans, outputs: Floats | None = None) -> Evidence:
        """Score every scan. Training gives held-out `outputs` in place of the agents' own."""
        level_db, features = passed.scans.level_db.astype(np.float64), passed.scans.features
        if outputs is None:
            outputs = np.stack([agent.outputs(features) for agent in self.agents], axis=1)
        margins, types, clutter = outputs[:, :, MARGIN], self.target_discriminant, self.clutter_discriminant
        return Evidence(
            10 ** (self.profile.fusion.level_weighting * level_db / 10),
            self.combiner.llr(margins),
            outputs,
            types.scores(features) if types else self.combiner.type_scores(margins),
            clutter.scores(features) if clutter else np.zeros((len(features), len(self.clutter_types))),
            np.broadcast_to(passed.likeness, len(features)),
        )

    def parts(self, evidence: Evidence) -> tuple[float, bool, float]:
        """The accumulated total, whether the gate knows the sound, and the gate's penalty."""
        is_known, penalties = self.gate(evidence, evidence.weights[None] / evidence.weights.sum())
        return self.accumulator.total(evidence.llrs, evidence.weights), bool(is_known[0]), float(penalties[0])

    def score(self, evidence: Evidence) -> float:
        """With total T, penalty P, and N the lower of the threshold and the score that is no evidence either way:

        max(T - P, min(T, N - PENALTY_GAP))    for a known sound: P can withhold an alert, and no more;
        min(T - P, N, 0) - UNKNOWN_GAP         for an unknown one, which never alerts.
        """
        total, is_known, penalty = self.parts(evidence)
        slope, offset = self.calibration.slope, self.calibration.offset
        neutral = min(self.threshold, -offset / slope if slope > 0 else 0.0)
        if is_known:
            return max(total - penalty, min(total, neutral - PENALTY_GAP))
        return min(total - penalty, neutral, 0.0) - UNKNOWN_GAP

    def judge(self, evidence: Evidence, *, threshold: float | None = None) -> Verdict:
        """The verdict on one or more scans, with the profile's prior. By default, against the final threshold."""
        llr, prior = self.score(evidence), self.profile.fusion.prior
        threshold = self.threshold if threshold is None else threshold
        types = evidence.mean(evidence.type_scores)
        label: str | None = self.agents[int(types.argmax())].name
        if llr <= threshold:
            clutter = evidence.mean(evidence.clutter_scores) if self.clutter_types else None
            label = None if clutter is None else self.clutter_types[int(clutter.argmax())]
        return Verdict(
            llr=llr,
            threshold=threshold,
            target=llr > threshold,
            label=label,
            scores=dict(zip(self.targets, (llr + types - log_sum_exp(types)).tolist(), strict=True)),
            probability=self._probability(llr, prior),
            prior=prior,
        )

    def with_prior(self, verdict: Verdict, prior: float) -> Verdict:
        """The same verdict where a share `prior` of passes are targets."""
        return msgspec.structs.replace(
            verdict, probability=self._probability(verdict.llr, prior), prior=prior
        )

    def _probability(self, llr: float, prior: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.calibrated(llr) + math.log(prior / (1 - prior))) / 2)

    def are_suspects(self, features: Floats) -> Bools:
        """Whether each scan is over the threshold by itself. Only a look that ends with one can alert."""
        margins = np.column_stack([agent.svm.margins(features) for agent in self.agents])
        return self.combiner.llr(margins) > self.threshold

    def early_scores(self, evidence: Evidence, look_from: Ints) -> Floats:
        """The score of the look that ends with each suspect scan; otherwise, or for an unknown sound, -inf."""
        scores = np.full(len(evidence), -np.inf)
        ends = np.flatnonzero((look_from >= 0) & (evidence.llrs > self.threshold))
        if len(ends):
            shares = evidence.shares(look_from[ends], ends + 1)
            is_known, penalties = self.gate(evidence, shares, EARLY_ZONE)
            scores[ends] = np.where(is_known, shares @ evidence.llrs - penalties, -np.inf)
        return scores

    def early_scans(self, evidence: Evidence, look_from: Ints) -> list[int]:
        """The scans that end a look whose score is over the early threshold."""
        threshold = self.early_threshold
        if threshold is None or evidence.llrs.max() <= threshold:  # then no mean of them is over it either
            return []
        scans: list[int] = np.flatnonzero(self.early_scores(evidence, look_from) > threshold).tolist()
        return scans

    def alerts(self, own: Evidence, whole: Evidence, look_from: Ints) -> bool:
        """Whether a sensor would alert on a pass: at its end, on its `own` scans, or early."""
        return self.score(own) > self.threshold or bool(self.early_scans(whole, look_from))

    def calibrated(self, llr: float) -> float:
        """An event's score as a true log likelihood ratio: scans are not independent, so it is not one yet."""
        return self.calibration.slope * llr + self.calibration.offset

    def gate(self, evidence: Evidence, shares: Floats, zone: float = 0.0) -> tuple[Bools, Floats]:
        """For each row of `shares`, by the gate of the likeliest type: is the sound known, and what is its penalty?"""
        types = shares @ evidence.type_scores
        likeliest, is_known = types.argmax(axis=1), np.ones(len(shares), bool)
        if not all(self.priors):  # a type that is switched off must not alert under another's name
            priors = np.array(self.priors)
            resemblance = shares @ evidence.outputs[:, :, MARGIN]
            if self.target_discriminant:
                resemblance = types - np.log(np.maximum(priors, OFF))
            is_known &= priors[resemblance.argmax(axis=1)] > 0
        if self.least_likeness is not None:
            is_known &= evidence.likeness[0] >= self.least_likeness[likeliest]
        if self.gate_limits is None:
            return is_known, np.zeros(len(shares))
        scores = np.einsum("rs,srk->rk", shares, evidence.outputs[:, likeliest, GATE])
        limits = self.gate_limits[likeliest]
        excess = scores[:, 0] - np.maximum(limits[:, 0], 0) + GATE_ZONE + zone
        return is_known & (scores <= limits).all(axis=1), GATE_SLOPE * np.maximum(excess, 0)
