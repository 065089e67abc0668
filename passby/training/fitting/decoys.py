"""Made-up sounds that are not vehicles. They teach the gates what to turn away when users bring no background."""

import math

import numpy as np
import scipy.fft

from passby.arrays import Floats, Samples

ECHO = 0.9  # the strongest reflection, as a share of the direct sound


class Decoys:
    """Noise, crackle, buzz and hum of random colour, scaled to the band up to `top_hz`."""

    def __init__(self, rng: np.random.Generator, count: int, rate_hz: float, top_hz: float) -> None:
        self._rng, self._rate_hz, self._top_hz = rng, rate_hz, top_hz
        self._wanted, self._count = count, scipy.fft.next_fast_len(count, real=True)
        self._places = np.arange(self._count, dtype=float)
        self._frequencies_hz = scipy.fft.rfftfreq(self._count, 1 / rate_hz).astype(np.float32)
        self._octaves = np.log2(np.maximum(self._frequencies_hz, 30) / 30)

    def any(self) -> Samples:
        """Wind; or noise, alone or with a second sound in it, and often with wind on the microphone."""
        rng = self._rng
        if rng.random() < 0.25:
            return self._trimmed(self._wind() + self._wind() * rng.integers(2))
        sound, low_db, high_db = [
            (self._noise, -60, -60),
            (self._noise, -14, 0),
            (self._crackle, -20, 14),
            (self._buzz, -6, 30),
        ][rng.choice(4, p=[0.15, 0.25, 0.35, 0.25])]
        mixture = self._noise() + sound() * 10 ** (rng.uniform(low_db, high_db) / 20)
        if rng.random() < 0.6:
            mixture += self._wind() * mixture.std() * 10 ** (rng.uniform(-10, 25) / 20)
        return self._trimmed(mixture)

    def ambience(self) -> Samples:
        """Fairly steady noise with an RMS of 1."""
        noise = self._colour(self._rng.standard_normal(self._count, np.float32), (-8, 3)) * self._wander(
            1, 1.5
        )
        return self._trimmed(noise / noise.std())

    def _trimmed(self, sound: Floats) -> Samples:
        return sound[: self._wanted].astype(np.float32)

    def _noise(self) -> Floats:
        rng = self._rng
        noise = self._colour(rng.standard_normal(self._count, np.float32), (-12, 2))
        return noise * self._gusts()

    def _wind(self) -> Floats:
        """A smooth hump at low frequencies, over a faint hiss."""
        rng, hz = self._rng, self._frequencies_hz
        gains = (hz / (hz + self._log_uniform(5, 200))) ** rng.uniform(1, 3)
        gains /= np.sqrt(1 + (hz / self._log_uniform(30, 600)) ** rng.uniform(1.5, 7))
        gains += gains.max() * 10 ** (rng.uniform(-80, -35) / 20)
        return self._filter(rng.standard_normal(self._count, np.float32), gains) * self._gusts()

    def _gusts(self) -> Floats:
        return self._wander(self._log_uniform(0.4, 12), self._rng.uniform(0, 2.2) ** 2)

    def _crackle(self) -> Floats:
        rng = self._rng
        clicks = np.zeros(self._count, np.float32)
        count = 1 + int(self._count / self._rate_hz * self._log_uniform(1, 400))
        clicks[rng.integers(self._count, size=count)] = rng.normal(size=count) * rng.lognormal(size=count)
        times_s = np.arange(self._count // 8) / self._rate_hz
        ring = rng.normal(size=len(times_s)) * np.exp(-times_s / self._log_uniform(3e-4, 0.05))
        rung = scipy.fft.irfft(scipy.fft.rfft(clicks) * scipy.fft.rfft(ring, self._count), self._count)
        return self._colour(rung, (-5, 3))

    def _buzz(self) -> Floats:
        """Mains hum, or a voice or small motor: pitched well above any vehicle's firing rate."""
        rng = self._rng
        pitch_hz = np.full(self._count, rng.choice([50.0, 60.0, 100.0, 120.0]))
        swell_db = 0.0
        if rng.random() < 0.8:
            pitch_hz = self._log_uniform(80, max(self._top_hz / 6, 250)) * self._wander(
                rng.uniform(0.5, 5), rng.uniform(0, 1.5)
            )
            swell_db = rng.uniform(0, 8)
        harmonics = max(1, int(self._rate_hz / 2 / pitch_hz.max()))
        amplitudes = np.exp(rng.normal(0, 0.7, harmonics) + 2j * np.pi * rng.random(harmonics))
        cycle = scipy.fft.irfft(np.append(0, amplitudes), 4096)
        buzz = cycle[(np.cumsum(pitch_hz) / self._rate_hz % 1 * len(cycle)).astype(np.intp)]
        return self._colour(buzz, (-8, 2), ripple_db=6, knots=14) * self._wander(
            rng.uniform(0.5, 8), swell_db
        )

    def _colour(
        self, sound: Floats, tilt_db: tuple[float, float], ripple_db: float = 4, knots: int = 8
    ) -> Floats:
        """Filter with a random hump and ripple; `tilt_db` bounds the slope above the hump, per octave."""
        rng, octaves = self._rng, self._octaves
        top = math.log2(self._top_hz / 30)
        past_hump = octaves - rng.uniform(0, 0.7 * top)
        gain_db = rng.uniform(-3, 9) * np.minimum(past_hump, 0) + rng.uniform(*tilt_db) * np.maximum(
            past_hump, 0
        )
        gain_db += np.interp(
            octaves, np.linspace(0, top, knots), rng.normal(0, ripple_db * rng.uniform(0.2, 1), knots)
        )
        return self._filter(sound, np.exp(gain_db * (math.log(10) / 20)))

    def _filter(self, sound: Floats, gains: Floats) -> Floats:
        """With an RMS of 1. Reflections from ground and walls ripple every real spectrum, so this one too."""
        rng = self._rng
        for _ in range(rng.integers(4)):
            turns = self._frequencies_hz * self._log_uniform(5e-4, 0.02) + rng.random()
            fading = np.exp(-self._frequencies_hz / self._log_uniform(200, 4000))
            gains = gains * (1 + rng.uniform(0, ECHO) * fading * np.cos(2 * np.pi * turns))
        filtered = scipy.fft.irfft(scipy.fft.rfft(sound) * gains, self._count)
        return np.asarray(filtered / filtered.std())

    def _wander(self, rate_hz: float, spread_db: float) -> Floats:
        """A factor near 1 that takes a new value `rate_hz` times a second."""
        knots = int(self._count / self._rate_hz * rate_hz) + 2
        factors = 10 ** (self._rng.normal(0, spread_db, knots) / 20)
        return np.asarray(np.interp(self._places, np.linspace(0, self._count, knots), factors))

    def _log_uniform(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))
