"""From trained agents to a model: fusion, gate limits and thresholds, all from held-out outputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import stdtrit

from passby.arrays import Bools, Floats, Ints
from passby.dsp.features.scans import scanner_for
from passby.dsp.passes.passes import VEHICLE_ODDS
from passby.errors import PassbyError
from passby.fusion.accumulators import Sum
from passby.fusion.agents import GATE, MARGIN
from passby.fusion.model import Discriminant, Evidence, Model
from passby.fusion.store import with_id
from passby.labels import BACKGROUND
from passby.profile import FusionSettings
from passby.training.fit_accumulators import fit_accumulator
from passby.training.fit_combiners import CLUTTER, fit_combiner
from passby.training.fitting.agents import Ensemble
from passby.training.fitting.fit_calibration import fit_platt_ratio, spread
from passby.training.fitting.projection import fit_discriminant
from passby.training.fitting.scan_set import UNMEASURED_ODDS, Kind, ScanSet
from passby.training.fitting.thresholds import (
    WITHDRAWN_TARGETS,
    allowed,
    early_threshold,
    exceeded_by,
    final_threshold,
)

DEFAULT_PFA = 0.05
LEAST_GATE_LIMIT = -0.5  # a gate need never be surer than this that a sound is a vehicle
GATE_LOSS = (0.01, 0.002)  # the share of a type's passes that each of its gate's two scores may turn away
LEAST_GATE_SPREAD = (0.15, 0.25)  # a few alike passes must not close the gate on the next one
LIKENESS_LOSS, LIKENESS_MARGIN, MOST_LIKENESS_LIMIT = 0.03, 5.0, 0.5
LEAST_FAIR_PASSES = 10


class HeldOutPass(NamedTuple):
    """A training pass, as agents that never saw its group score it."""

    own: Evidence
    whole: Evidence
    look_from: Ints


def require_pfa(pfa: float) -> None:
    if not 0 < pfa <= 0.5:
        raise PassbyError(f"the false-alarm rate must be above 0 and at most 0.5 (5% is 0.05), not {pfa:g}")


def calibrate(
    ensemble: Ensemble,
    *,
    pfa: float = DEFAULT_PFA,
    priors: Sequence[float] | None = None,
    fusion: FusionSettings | None = None,
) -> Model:
    """The model that raises alerts on a share `pfa` of clutter vehicles.

    `priors` are the types' shares among targets, equal by default. `fusion` replaces the profile's, to try
    another combiner or accumulator on the same agents.
    """
    require_pfa(pfa)
    profile = msgspec.structs.replace(ensemble.profile, fusion=fusion or ensemble.profile.fusion)
    settings = profile.fusion
    scans, ordinary = ensemble.scans.adapted(ensemble.targets, scanner_for(profile).passage)
    shares = np.ones(len(ensemble.agents)) if priors is None else np.array(priors, np.float64)
    shares /= shares.sum()
    types, is_target, is_clutter = event_classes(ensemble, shares)
    used = np.repeat((types != CLUTTER) | is_clutter, scans.lengths) & scans.is_own
    groups = scans.by_scan(np.unique(scans.groups, return_inverse=True)[1])
    labels = np.array(scans.labels)
    clutter_types = sorted(set(labels[is_clutter].tolist()) - {BACKGROUND})

    def discriminant(names: Sequence[str], weights: Floats) -> Discriminant | None:
        features = [scans.scans.features[used & np.repeat(labels == name, scans.lengths)] for name in names]
        return fit_discriminant(features, weights) if len(names) > 1 else None

    odds = [scans.likeness[types == j] for j in range(len(shares))]
    model = Model(
        profile=profile,
        agents=ensemble.agents,
        priors=tuple(shares.tolist()),
        pfa=pfa,
        combiner=fit_combiner(
            settings.combiner,
            ensemble.outputs[used, :, MARGIN],
            scans.by_scan(types)[used],
            priors=shares,
            groups=groups[used],
            svm=profile.svm,
        ),
        accumulator=Sum(),
        target_discriminant=discriminant(ensemble.targets, shares) if settings.typer else None,
        clutter_types=tuple(clutter_types),
        clutter_discriminant=discriminant(
            clutter_types, np.array([np.mean(labels == c) for c in clutter_types])
        ),
        least_likeness=np.array(list(map(_least_odds, odds))) if settings.gate else None,
        not_vehicles=tuple(
            name for name, own in zip(ensemble.targets, odds, strict=True) if _is_no_vehicle(own)
        ),
        ordinary_passage=ordinary,
    )
    passes = held_out_passes(scans, ensemble.outputs, model)
    targets, clutter = ([passes[p].own for p in np.flatnonzero(chosen)] for chosen in (is_target, is_clutter))
    model = msgspec.structs.replace(
        model,
        accumulator=fit_accumulator(
            settings.accumulator, *([e.llrs for e in side] for side in (targets, clutter))
        ),
        gate_limits=_gate_limits(passes, types, len(shares)) if settings.gate else None,
    )
    model = _with_thresholds(model, scans, passes, is_target, fair_sample(scans, is_clutter))
    llrs = (np.array([model.score(evidence) for evidence in side]) for side in (targets, clutter))
    return with_id(msgspec.structs.replace(model, calibration=fit_platt_ratio(*llrs)))


def fair_sample(scans: ScanSet, members: Bools) -> Bools:
    """Those that were not picked out for being hard, if there are enough of them to say anything."""
    fair = members & ~scans.is_chosen
    return fair if (fair & (scans.kinds == Kind.EXAMPLE)).sum() >= LEAST_FAIR_PASSES else members


def event_classes(ensemble: Ensemble, priors: Floats) -> tuple[Ints, Bools, Bools]:
    """Each event's type or `CLUTTER`, the targets that are switched on, and the clutter that sets the rate.

    That clutter is the other vehicles alone, where there are any: easy background would loosen the threshold.
    """
    scans = ensemble.scans
    index = {name: j for j, name in enumerate(ensemble.targets)}
    types = np.array([index.get(label, CLUTTER) for label in scans.labels])
    is_clutter = (types == CLUTTER) & (scans.kinds != Kind.DECOY)
    is_vehicle = is_clutter & (np.array(scans.labels) != BACKGROUND)
    return types, np.isin(types, np.flatnonzero(priors)), is_vehicle if is_vehicle.any() else is_clutter


def held_out_passes(scans: ScanSet, outputs: Floats, model: Model) -> list[HeldOutPass]:
    evidence = model.evidence(scans.whole(), outputs)
    passes = ((evidence[at], scans.is_own[at], scans.look_from[at]) for at in scans.slices())
    return [
        HeldOutPass(each if is_own.all() else each[is_own], each, look_from)
        for each, is_own, look_from in passes
    ]


def _is_no_vehicle(odds: Floats) -> bool:
    return bool(np.median(odds) < VEHICLE_ODDS)


def _least_odds(odds: Floats) -> float:
    """A type may sound as little like a vehicle as nearly all of its own passes do; any less, if it is none."""
    if _is_no_vehicle(odds):
        return -UNMEASURED_ODDS
    return min(
        float(np.quantile(odds, LIKENESS_LOSS)) - LIKENESS_MARGIN / math.sqrt(len(odds)), MOST_LIKENESS_LIMIT
    )


def _gate_limits(passes: list[HeldOutPass], types: Ints, count: int) -> Floats:
    limits = np.empty((count, len(GATE_LOSS)))
    for j in range(count):
        own = [passes[p].own for p in np.flatnonzero(types == j)]
        scores = np.array([evidence.mean(evidence.outputs[:, j, GATE]) for evidence in own])
        for k, (values, loss, least) in enumerate(zip(scores.T, GATE_LOSS, LEAST_GATE_SPREAD, strict=True)):
            # Student's bound on the next pass is wide when there are few; the quantile follows a long tail.
            reach = stdtrit(len(values) - 1, 1 - loss) * math.sqrt(1 + 1 / len(values))
            limits[j, k] = max(
                values.mean() + reach * max(spread(values), least), np.quantile(values, 1 - loss)
            )
    limits[:, 0] = np.maximum(limits[:, 0], LEAST_GATE_LIMIT)
    return limits


def _with_thresholds(
    model: Model, scans: ScanSet, passes: list[HeldOutPass], is_target: Bools, is_clutter: Bools
) -> Model:
    """Thresholds at which early and final alerts together stay within `pfa`, for clutter and for background."""
    early_share = model.profile.fusion.early_share if model.profile.alerts_early else 0.0
    is_background = (np.array(scans.labels) == BACKGROUND) & (scans.kinds != Kind.DECOY)
    totals, finals = np.full((2, len(passes)), -np.inf)
    for p in np.flatnonzero(is_target | is_clutter | is_background):
        total, is_known, penalty = model.parts(passes[p].own)
        totals[p], finals[p] = total, total - penalty if is_known else -np.inf
    rate, distinct = model.pfa * (1 - early_share), int((is_clutter & (scans.kinds != Kind.REHEARSAL)).sum())
    threshold = final_threshold(finals[is_clutter], totals[is_clutter], totals[is_target], rate, distinct)
    if (is_background & ~is_clutter).any() and (count := allowed(rate, is_background.sum())) >= 0:
        threshold = max(threshold, exceeded_by(finals[is_background], count))
    model = msgspec.structs.replace(model, threshold=threshold)
    if not early_share:
        return model
    # Clips show little of an approach, so whatever they say, an early alert takes a fairly typical target.
    early = threshold + max(float(np.median(totals[is_target])) - threshold, 0) / 2
    rate = model.pfa * early_share
    for members, share in ((is_clutter, rate), (is_background, rate), (is_target, WITHDRAWN_TARGETS)):
        peaks = np.array(
            [model.early_scores(passes[p].whole, passes[p].look_from).max() for p in np.flatnonzero(members)]
        )
        early = max(early, early_threshold(threshold, peaks, finals[members], share))
    return msgspec.structs.replace(model, early_threshold=early)
