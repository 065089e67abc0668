"""From audio at a profile's rate to one row of numbers for each scan."""

from functools import lru_cache
from typing import TypeGuard, get_args

import numpy as np

from passby.arrays import Floats, Samples
from passby.dsp.framing import FrameStream
from passby.dsp.harmonics import HarmonicAnalyser, Harmonics
from passby.dsp.spectra import TINY_POWER
from passby.dsp.wideband import Wideband, WidebandAnalyser
from passby.profile import Family, HarmonicFamily, Profile, ScanSettings

HARMONIC_FAMILIES = frozenset(get_args(HarmonicFamily))


class Scanner:
    """A row holds the scan's level in dB, then its features: the agents', then the gates', sharing the middle."""

    def __init__(self, settings: ScanSettings, rate_hz: float) -> None:
        self.size, self.hop = round(settings.window_s * rate_hz), round(settings.hop_s * rate_hz)
        self.reach = settings.median_scans // 2
        self.harmonics = HarmonicAnalyser(settings, rate_hz, self.size)
        for_gates = settings.gate_features or settings.features
        self._families = sorted(dict.fromkeys(settings.features + for_gates), key=for_gates.__contains__)
        self._has_harmonics = any(map(_is_harmonic, self._families))
        self._wideband = None
        if not all(map(_is_harmonic, self._families)):
            self._wideband = WidebandAnalyser(settings, rate_hz, self.size)
        _, blocks = self._analyse(np.zeros((1, self.size), np.float32))
        widths = {name: sum(block.shape[1] for block in blocks[name]) for name in blocks}
        self.width = 1 + sum(widths.values())
        self.agent_features = slice(0, sum(widths[name] for name in set(settings.features)))
        self.gate_features = slice(
            self.width - 1 - sum(widths[name] for name in set(for_gates)), self.width - 1
        )

    def stream(self) -> FrameStream:
        """A stage that turns blocks of audio into rows."""
        return FrameStream(self._rows, size=self.size, hop=self.hop, reach=self.reach)

    def scan(self, samples: Samples) -> Floats:
        """The rows (scans, `width`) of a whole stretch of audio."""
        rows = self.stream().flush(samples)
        return np.empty((0, self.width), np.float32) if rows is None else rows

    def _rows(self, scans: Floats) -> Floats:
        level_db, blocks = self._analyse(scans)
        columns = [block for name in self._families for block in blocks[name]]
        return np.concatenate([level_db[:, None], *columns], axis=1, dtype=np.float32)

    def _analyse(self, scans: Floats) -> tuple[Floats, dict[Family, list[Floats]]]:
        blocks: dict[Family, list[Floats]] = {}
        if self._has_harmonics:
            harmonics = Harmonics(self.harmonics, scans)
            blocks |= {name: harmonics.family(name) for name in self._families if _is_harmonic(name)}
        if self._wideband is None:
            return 10 * np.log10(np.vecdot(harmonics.magnitudes, harmonics.magnitudes) + TINY_POWER), blocks
        wideband = Wideband(self._wideband, scans)
        blocks |= {name: wideband.family(name) for name in self._families if name not in blocks}  # type: ignore[arg-type]
        return wideband.level_db, blocks


@lru_cache(maxsize=4)
def _scanner(settings: ScanSettings, rate_hz: float) -> Scanner:
    return Scanner(settings, rate_hz)


def scanner_for(profile: Profile) -> Scanner:
    """Its tables take a moment to build, so one scanner serves every stream of a profile."""
    return _scanner(profile.scans, profile.rate_hz)


def _is_harmonic(name: Family) -> TypeGuard[HarmonicFamily]:
    return name in HARMONIC_FAMILIES
