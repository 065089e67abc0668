"""Changing a trained model without its original recordings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from passby.errors import PassbyError
from passby.labels import BACKGROUND, tidy_label
from passby.progress import Progress, no_progress
from passby.training.agents import Ensemble, fit_agents, train_agents
from passby.training.calibrate import calibrate
from passby.training.data import Example, match_targets
from passby.training.fit import Trained
from passby.training.scans import Event, Kind, ScanSet, extract


def reweigh(
    trained: Trained, *, priors: Mapping[str, float] | None = None, pfa: float | None = None
) -> Trained:
    """Set type priors and the false-alarm rate. The agents stay as they are, and the threshold is set anew.

    If `priors` names every type, they are relative weights. Otherwise each is a share from 0 to 1, and
    the other types divide the rest as before.
    """
    model = trained.model
    given = {match_targets([name], model.targets)[0]: share for name, share in (priors or {}).items()}
    if not all(0 <= share < math.inf for share in given.values()):
        raise PassbyError("a type's weight must be a number from 0 up")
    others = {name: old for name, old in zip(model.targets, model.priors, strict=True) if name not in given}
    if others and (rest := 1 - sum(given.values())) < -1e-9:
        raise PassbyError(
            f"shares add up to more than 1; to give relative weights, name {', '.join(others)} too"
        )
    total = sum(others.values())
    shares = given | {
        name: max(rest, 0) * (old / total if total else 1 / len(others)) for name, old in others.items()
    }
    if not any(shares.values()):
        raise PassbyError("at least one type needs a weight above 0")
    ordered = [shares[name] for name in model.targets]
    return Trained(
        calibrate(trained.ensemble, pfa=model.pfa if pfa is None else pfa, priors=ordered), trained.ensemble
    )


def add_targets(
    trained: Trained,
    examples: Sequence[Example],
    names: Sequence[str] | None = None,
    *,
    progress: Progress = no_progress,
) -> Trained:
    """Add an agent for each of `names`: by default, the one label of `examples` that the model does not have.

    The other agents stay bit for bit the same, unless a new target used to be their clutter: then they
    are trained again without it. Examples of other labels join the stored ones, and help to set the threshold.
    """
    old, profile = trained.ensemble, trained.model.profile
    names = _new_targets(old, examples, names)
    targets = [*old.targets, *names]
    events = old.scans.events()
    unusable = 0
    if examples:
        extracted = extract(examples, profile, decoys=False, progress=progress)
        unusable = len(examples) - len(extracted.clips())
        events += _unheard(extracted.events(), events)
    scans = ScanSet.of(events)
    if set(names) & set(old.scans.labels):
        ensemble = train_agents(scans, targets, profile, progress=progress)
    else:
        agents, readings = fit_agents(scans, names, targets, profile, progress)
        # The old agents never trained on the new scans, so their own readings are held out.
        features = scans.rows[len(old.scans.rows) :, 1:]
        later = np.stack([agent.read(features) for agent in old.agents], axis=1, dtype=np.float32)
        readings = np.hstack([np.vstack([old.readings, later]), readings])
        ensemble = Ensemble(profile, scans, old.agents + agents, readings)
    priors = [prior * len(old.agents) for prior in trained.model.priors] + [1.0] * len(names)
    return Trained(calibrate(ensemble, pfa=trained.model.pfa, priors=priors), ensemble, unusable)


def remove_target(
    trained: Trained, name: str, *, retrain: bool = True, progress: Progress = no_progress
) -> Trained:
    """Stop alerting on a type. Its passes become clutter, and the other agents are trained again.

    Without `retrain` the type is taken to be gone: its passes are dropped and the other agents stay as they are.
    """
    old, model = trained.ensemble, trained.model
    (name,) = match_targets([name], old.targets)
    kept = [j for j, target in enumerate(old.targets) if target != name]
    if not kept:
        raise PassbyError(f"'{name}' is the model's only target; a model needs one")
    if retrain:
        ensemble = train_agents(old.scans, [old.targets[j] for j in kept], model.profile, progress=progress)
    else:
        scans = ScanSet.of([event for event in old.scans.events() if event.label != name])
        readings = old.readings[np.repeat(np.array(old.scans.labels) != name, old.scans.lengths)][:, kept]
        ensemble = Ensemble(model.profile, scans, tuple(old.agents[j] for j in kept), readings)
    priors = [model.priors[j] for j in kept]
    return Trained(calibrate(ensemble, pfa=model.pfa, priors=priors if any(priors) else None), ensemble)


def _new_targets(old: Ensemble, examples: Sequence[Example], names: Sequence[str] | None) -> list[str]:
    labels = {example.label for example in examples}
    if not names:
        names = sorted(labels - {BACKGROUND, *old.scans.labels}) or sorted(
            labels - {BACKGROUND, *old.targets}
        )
        if len(names) != 1:
            found = f"the data has {', '.join(names)}" if names else "the data has no new type"
            raise PassbyError(f"say which type to add with --targets: {found}")
    if taken := sorted(set(map(tidy_label, names)) & set(old.targets)):
        raise PassbyError(f"the model already has an agent for '{taken[0]}'; to improve it, train again")
    return match_targets(names, (labels | set(old.scans.labels)) - set(old.targets))


def _unheard(new: list[Event], stored: list[Event]) -> list[Event]:
    """The new events, less those of recordings that the model already holds: a copy is not held out."""
    labels = {event.rows.tobytes(): event.label for event in stored if event.kind == Kind.CLIP}
    repeats = set()
    for event in new:
        if event.kind == Kind.CLIP and (label := labels.get(event.rows.tobytes())):
            if label != event.label:
                raise PassbyError(
                    f"a recording labelled '{event.label}' is in the model as '{label}'; train again"
                )
            repeats.add(event.example)
    first = 1 + max(event.example for event in stored)
    return [replace(event, example=first + event.example) for event in new if event.example not in repeats]
