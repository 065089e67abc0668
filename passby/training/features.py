"""The scans and features of recordings, pass by pass, for experiments with other classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from passby.arrays import Floats, PassScans
from passby.audio.recording import Recording, open_recording
from passby.detection.cutter import PassCutter
from passby.detection.sound import scans_of
from passby.detection.suitability import checked
from passby.dsp.features.scans import Scanner
from passby.dsp.passes.passes import VEHICLE_ODDS, Pass
from passby.profile import Profile, load_profile
from passby.training.data.example import Example
from passby.training.fitting.extraction import extract


@dataclass(frozen=True)
class PassFeatures:
    """The scans of one pass's own sound, with no adaptation to a site."""

    features: Floats  # (scans, columns)
    level_db: Floats  # (scans,) on no absolute scale
    families: dict[str, slice]  # the columns of each feature family
    # Seconds into the file. Only `scan_recording` gives them.
    start_s: float | None = None
    cpa_s: float | None = None
    end_s: float | None = None

    def family(self, name: str) -> Floats:
        return self.features[:, self.families[name]]


def scan_recording(
    source: str | Path | Recording,
    *,
    profile: Profile | str | Path = "road",
    channel: int | None = None,
    other_sounds: bool = False,
) -> Iterator[PassFeatures]:
    """Each vehicle that the pass finder finds, in order. With `other_sounds`, every other distinct sound too."""
    profile = _for_agents_only(profile)
    recording = source if isinstance(source, Recording) else open_recording(Path(source), channel=channel)
    cutter, families = PassCutter(profile, recording.rate_hz, has_looks=False), _columns(profile)

    def is_wanted(found: Pass) -> bool:
        return found.stands_out and (
            found.vehicle_odds > VEHICLE_ODDS or (other_sounds and found.is_distinct)
        )

    for cuts in cutter.cut_all(checked(recording, profile).multichannel()):
        wanted = [cut for cut in cuts if is_wanted(cut.found)]
        for cut, passed in zip(wanted, scans_of(wanted), strict=True):
            yield PassFeatures(*_own(passed), families, *cut.times_s)


def scan_examples(
    examples: Sequence[Example], *, profile: Profile | str | Path = "road"
) -> dict[Example, PassFeatures]:
    """Each labelled pass, cut as training cuts it. One that cannot be read is logged and left out."""
    profile = _for_agents_only(profile)
    families, scanned = _columns(profile), extract(examples, profile, decoys=False).by_example()
    return {examples[n]: PassFeatures(*_own(scanned[n].passed), families) for n in sorted(scanned)}


def _own(passed: PassScans) -> tuple[Floats, Floats]:
    own = passed.scans[passed.is_own]
    return own.features, own.level_db


def _for_agents_only(profile: Profile | str | Path) -> Profile:
    if not isinstance(profile, Profile):
        profile = load_profile(profile)
    fusion = replace(profile.fusion, rehearse=False, early_share=0.0)
    return replace(profile, scans=replace(profile.scans, gate_features=()), fusion=fusion)


def _columns(profile: Profile) -> dict[str, slice]:
    """A family's columns are those that it adds to the families before it. `passage` always comes first."""
    settings, names = (
        profile.scans,
        [name for name in dict.fromkeys(profile.scans.features) if name != "passage"],
    )
    passage = Scanner(settings, profile.rate_hz).passage
    widths = [Scanner(replace(settings, features=(name,)), profile.rate_hz).width for name in names]
    edges = np.cumsum([passage.stop, *widths]).tolist()
    columns: dict[str, slice] = {"passage": passage} if passage.stop else {}
    return columns | dict(zip(names, map(slice, edges, edges[1:]), strict=True))
