"""From labelled recordings to scans, cut by the same pass finder as the daemon's."""

import hashlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from passby.arrays import PassScans, Samples
from passby.audio.channels import Multichannel
from passby.audio.recording import Recording
from passby.detection.cutter import PassCutter
from passby.detection.offline.loudest import loudest_part
from passby.detection.sound import Cut, scans_of
from passby.detection.suitability import checked
from passby.dsp.features.scans import scanner_for
from passby.dsp.resample import Resampler
from passby.errors import PassbyError
from passby.heap import reuse_freed_memory
from passby.labels import BACKGROUND
from passby.parallel import reading_cost_s, run_jobs
from passby.profile import Profile
from passby.progress import Progress, no_progress
from passby.training.data.example import Example
from passby.training.fitting.decoys import Decoys
from passby.training.fitting.scan_set import Kind, ScannedPass, ScanSet
from passby.training.fitting.svm import thin

log = logging.getLogger(__name__)

REHEARSAL_SNR_DB = (10.0, 30.0)
REHEARSAL_FADE_S, REHEARSAL_LEAD_S = 0.3, 2.0
MAX_REHEARSED_S = 30.0  # a longer recording brings its own surroundings
MAX_BACKGROUND_PARTS = 20
DECOYS = 1400  # of one scan each
CPA_SLACK_S = 1.0
CONTEXT = 3  # times `before_s`: what the finder hears on each side of a marked pass

_Numbered = tuple[int, Example]


class _FoundPass(NamedTuple):
    start_s: float
    cpa_s: float
    end_s: float
    peak_db: float
    passed: PassScans


def extract(
    examples: Sequence[Example], profile: Profile, *, decoys: bool = True, progress: Progress = no_progress
) -> ScanSet:
    """Scan every example. One that cannot be read is logged as an error and left out."""
    cost_s = 0.004 * len(examples) + reading_cost_s({example.path for example in examples})
    job, sites = partial(_scan_together, profile), sites_of(examples)
    results = run_jobs(
        job, list(_heard_together(examples, profile)), task="Scanning", progress=progress, cost_s=cost_s
    )
    passes = [
        replace(each, site=sites[each.example], is_chosen=examples[each.example].is_chosen)
        for result in results
        for each in result
    ]
    if not passes:
        raise PassbyError("none of the labelled recordings could be used")
    return ScanSet.of(passes + (_decoys(profile) if decoys and profile.fusion.gate else []))


def sites_of(examples: Sequence[Example]) -> list[str]:
    """A name for where each was heard: its long recording, its sensor's folder of labelled passes, or its group."""
    counts = Counter(example.path for example in examples)
    places = (
        e.path if counts[e.path] > 1 else e.path.parent if e.path.parent.name == "labelled" else e.group
        for e in examples
    )
    return [hashlib.sha256(str(place).encode(errors="replace")).hexdigest()[:8] for place in places]


def _span_s(example: Example) -> tuple[float, float]:
    return example.start_s or 0.0, math.inf if example.end_s is None else example.end_s


def _heard_together(examples: Sequence[Example], profile: Profile) -> Iterator[list[_Numbered]]:
    """Passes that are marked near one another in a file are found in one hearing of that part."""
    by_file: dict[object, list[_Numbered]] = defaultdict(list)
    for index, example in enumerate(examples):
        is_alone = profile.passes.at_loudest or example.label == BACKGROUND
        by_file[index if is_alone else (example.path, example.channel)].append((index, example))
    for numbered in by_file.values():
        together: list[_Numbered] = []
        for each in sorted(numbered, key=lambda each: (_span_s(each[1]), each[1].cpa_s or 0)):
            if (
                together
                and _span_s(each[1])[0] > _span_s(together[-1][1])[1] + 2 * CONTEXT * profile.passes.before_s
            ):
                yield together
                together = []
            together.append(each)
        yield together


def _scan_together(profile: Profile, numbered: list[_Numbered]) -> list[ScannedPass]:
    reuse_freed_memory()
    heard: list[_FoundPass] = []
    first, last_s = numbered[0][1], max(_span_s(example)[1] for _, example in numbered)
    is_marked = len(numbered) > 1 or _span_s(first) != (0, math.inf)
    if is_marked and not profile.passes.at_loudest and first.label != BACKGROUND:
        context_s = CONTEXT * profile.passes.before_s
        start_s, end_s = max(0, _span_s(first)[0] - context_s), last_s + context_s
        try:
            recording = replace(first, start_s=start_s, end_s=end_s if end_s < math.inf else None).open()
            heard = _hear(recording, profile, start_s, only_clear=True)
        except PassbyError:  # each example says why, below
            heard = []
    cpas_s, passes = np.array([each.cpa_s for each in heard]), []
    for index, example in numbered:
        start_s, end_s = _span_s(example)
        near = heard[slice(*np.searchsorted(cpas_s, [start_s - CPA_SLACK_S, end_s + CPA_SLACK_S]))]
        try:
            own = _matching(example, near)
            found = [(Kind.EXAMPLE, own.passed)] if own else _scan_alone(example, profile)
        except PassbyError as error:
            log.error("%s", error)
            continue
        passes += [ScannedPass(passed, kind, example.label, example.group, index) for kind, passed in found]
    return passes


def _matching(example: Example, heard: Sequence[_FoundPass]) -> _FoundPass | None:
    """The pass at the labelled CPA; with none labelled, the loudest in the example."""
    if (cpa_s := example.cpa_s) is None:
        start_s, end_s = _span_s(example)
        return max((h for h in heard if start_s <= h.cpa_s <= end_s), key=lambda h: h.peak_db, default=None)
    near = [h for h in heard if abs(h.cpa_s - cpa_s) <= CPA_SLACK_S or h.start_s <= cpa_s <= h.end_s]
    return min(near, key=lambda h: abs(h.cpa_s - cpa_s), default=None)


def _scan_alone(example: Example, profile: Profile) -> list[tuple[Kind, PassScans]]:
    """As `classify` hears the example, with nothing around it."""
    recording = example.open()
    if profile.passes.at_loudest:
        return [(Kind.EXAMPLE, loudest_part(recording, profile).passed)]
    is_rehearsed = profile.fusion.rehearse and (recording.duration_s or math.inf) <= MAX_REHEARSED_S
    if is_rehearsed:  # it is heard twice, so decode it once
        blocks = list(recording.blocks())
        recording = Recording(
            recording.name, recording.rate_hz, None, recording.duration_s, lambda: iter(blocks)
        )
    heard = _hear(recording, profile, example.start_s or 0.0)
    if not heard:
        return [(Kind.EXAMPLE, loudest_part(recording, profile).passed)]
    own = _matching(example, heard) or max(heard, key=lambda each: each.peak_db)
    if example.label == BACKGROUND:  # all of it is background, not only its loudest part
        others = [each.passed for each in heard if each is not own]
        extra = thin(np.arange(len(others)), MAX_BACKGROUND_PARTS)
        return [(Kind.EXAMPLE, own.passed), *((Kind.EXTRA, others[at]) for at in extra)]
    found = [(Kind.EXAMPLE, own.passed)]
    if is_rehearsed:
        resampler = Resampler(recording.rate_hz, profile.rate_hz)
        clip = np.concatenate([*map(resampler.push, blocks), resampler.flush()])
        found += [(Kind.REHEARSAL, passed) for passed in _rehearse(clip, own, example, profile)]
    return found


def _hear(
    recording: Recording, profile: Profile, start_s: float, *, only_clear: bool = False
) -> list[_FoundPass]:
    cutter = PassCutter(profile, recording.rate_hz, has_looks=profile.alerts_early, start_s=start_s)
    blocks = (Multichannel(block[:, None], 0) for block in checked(recording, profile).blocks())

    def is_wanted(cut: Cut) -> bool:
        return not cut.found.is_open and (cut.found.stands_out or not only_clear)

    return [
        _FoundPass(*cut.times_s, cut.found.peak_db, passed)
        for cuts in (list(filter(is_wanted, each)) for each in cutter.cut_all(blocks))
        for cut, passed in zip(cuts, scans_of(cuts), strict=True)
    ]


def _rehearse(clip: Samples, own: _FoundPass, example: Example, profile: Profile) -> list[PassScans]:
    # The same clip gets the same noise, in any data set.
    rng, rate_hz = np.random.default_rng([len(clip), round(abs(own.peak_db) * 10)]), profile.rate_hz
    lead = round(REHEARSAL_LEAD_S * rate_hz * rng.uniform(1, 1.5))
    places = np.arange(len(clip), dtype=np.float32)
    fade = np.minimum(np.minimum(places, places[::-1]) / np.float32(REHEARSAL_FADE_S * rate_hz), 1)
    stream = Decoys(rng, len(clip) + 2 * lead, rate_hz, profile.top_hz).ambience()
    stream *= clip.std() * 10 ** (-rng.uniform(*REHEARSAL_SNR_DB) / 20)
    stream[lead:-lead] += (clip - clip.mean()) * fade
    recording = Recording("a rehearsal", rate_hz, None, None, lambda: iter([stream]))
    heard = _hear(recording, profile, (example.start_s or 0.0) - lead / rate_hz, only_clear=True)
    again = _matching(replace(example, cpa_s=own.cpa_s), heard)
    return [again.passed] if again else []


def _decoys(profile: Profile) -> list[ScannedPass]:
    scanner = scanner_for(profile)
    maker = Decoys(np.random.default_rng(0), scanner.size, profile.rate_hz, profile.top_hz)
    sounds = np.stack([maker.any() for _ in range(DECOYS)])
    batches = np.array_split(sounds, DECOYS if scanner.reach else DECOYS // 50)  # neighbours must not mix
    each = (scans[at : at + 1] for scans in map(scanner.analyse, batches) for at in range(len(scans)))
    return [
        ScannedPass(PassScans.whole(scans), Kind.DECOY, BACKGROUND, f"decoy {n}")
        for n, scans in enumerate(each)
    ]
