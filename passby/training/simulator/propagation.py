"""From a moving vehicle to a microphone: delay and Doppler, spreading, air, ground and turbulence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import wofz

from passby.arrays import Floats, Samples
from passby.training.simulator.signals import Framing, drift, hump
from passby.training.simulator.vehicle import Run

SOUND_M_S = 343.0
REFERENCE_M = 10.0
MICROPHONE_HEIGHT_M = 1.2
RUNNING_GEAR_HEIGHT_M = 0.3
GRID_RANGES, GRID_FREQUENCIES = 16, 80  # the path is smooth, so it is computed coarsely and interpolated


@dataclass(frozen=True)
class Station:
    distance_m: float  # from the track
    resistivity: float  # of the ground, in kPa s/m^2
    band_hz: tuple[float, float]


def hear(
    run: Run, station: Station, framing: Framing, rng: np.random.Generator, *, count: int, cpa_s: float
) -> Samples:
    """`count` samples of pressure in Pa. The sound from the closest point arrives at `cpa_s`."""
    hops = -(-count // framing.hop)
    time_s = np.arange(hops * framing.hop) / framing.rate_hz
    frame_s = np.arange(hops + 1) * framing.hop / framing.rate_hz
    # Reading the source at the time when each sound left it gives the Doppler shift exactly.
    arrival_s = (
        cpa_s + run.time_s + (np.hypot(run.position_m, station.distance_m) - station.distance_m) / SOUND_M_S
    )
    position_m = np.interp(frame_s, arrival_s, run.position_m)
    range_m = np.hypot(position_m, station.distance_m)
    load = np.interp(frame_s, arrival_s, run.load)
    firings = np.interp(time_s, arrival_s, run.engine.cycles)

    # Eddies make the level flicker, the more so over a long path.
    flicker_db = np.minimum(0.15 * np.sqrt(range_m), 3) * drift(rng, hops + 1, memory=1 / frame_s[1])
    flicker = 10 ** (flicker_db / 20)
    rearward = 10 ** (run.rearward_db * position_m / range_m / 20)
    high = _path(range_m, framing, station, run.kind.exhaust_height_m, flicker * load * rearward)
    low = _path(range_m, framing, station, RUNNING_GEAR_HEIGHT_M, flicker)

    spectra = framing.split(run.engine.waveform(firings, framing.rate_hz))
    spectra *= high * run.engine.response(framing.hz).astype(np.float32)
    pulses = _beat(firings * run.kind.cylinders, run.kind.knock)
    casing = framing.split(rng.standard_normal(len(time_s), dtype=np.float32) * pulses)
    white = float(np.sqrt(framing.rate_hz / 2))
    casing *= (white * run.casing_pa * hump(framing.hz, run.casing_hz, rise=0.5, fall=1.2)).astype(np.float32)
    rolling = rng.standard_normal(len(time_s), dtype=np.float32)
    if run.track:
        links = np.interp(time_s, arrival_s, run.track.cycles)
        rolling *= _beat(links, 0.7)
        slap = framing.split(run.track.waveform(links, framing.rate_hz))
        casing += slap * run.track.response(framing.hz).astype(np.float32)
    rolling_shape = white * run.rolling_pa * hump(framing.hz, run.rolling_hz, rise=0.6, fall=2.0)
    spectra += (casing + framing.split(rolling) * rolling_shape.astype(np.float32)) * low
    return framing.join(spectra)[:count]


def path_gain(range_m: Floats, hz: Floats, *, height_m: float, resistivity: float) -> Floats:
    """Amplitude (ranges, frequencies) relative to free air at 10 m, for a source `height_m` above the ground.

    The direct ray and the ground's reflection interfere (the Weyl-Van der Pol formula, with the impedance of
    Delany and Bazley), less so where turbulence has taken their coherence.
    """
    direct_m = np.hypot(range_m, height_m - MICROPHONE_HEIGHT_M)[:, None]
    reflected_m = np.hypot(range_m, height_m + MICROPHONE_HEIGHT_M)[:, None]
    wavenumber = 2 * np.pi * hz / SOUND_M_S
    admittance = 1 / (1 + 9.08 * (hz / resistivity) ** -0.75 + 11.9j * (hz / resistivity) ** -0.73)
    grazing = (height_m + MICROPHONE_HEIGHT_M) / reflected_m
    plane = (grazing - admittance) / (grazing + admittance)
    distance = np.sqrt(0.5j * wavenumber * reflected_m) * (grazing + admittance)
    spherical = plane + (1 - plane) * (1 + 1j * np.sqrt(np.pi) * distance * wofz(distance))
    echo = spherical * direct_m / reflected_m * np.exp(1j * wavenumber * (reflected_m - direct_m))
    coherence = 0.98 * np.exp(
        -1e-5 * wavenumber**2 * direct_m - (wavenumber * (reflected_m - direct_m) / 12) ** 2
    )
    ground = np.sqrt(1 + np.abs(echo) ** 2 + 2 * coherence * echo.real)
    air_db_per_m = 0.004 * hz / 1000 + 0.0012 * (hz / 1000) ** 2  # mild, humid air
    return np.asarray(REFERENCE_M / direct_m * ground * 10 ** (-air_db_per_m * direct_m / 20))


def _path(range_m: Floats, framing: Framing, station: Station, height_m: float, gain: Floats) -> Floats:
    """The gain (frames, bins) from a source to the recording."""
    grid_m = np.geomspace(range_m.min(), range_m.max() * 1.001, GRID_RANGES)
    grid_hz = np.geomspace(framing.hz[1], framing.hz[-1], GRID_FREQUENCIES)
    coarse = path_gain(grid_m, grid_hz, height_m=height_m, resistivity=station.resistivity) * grid_m[:, None]
    by_bin = np.array([np.interp(framing.hz, grid_hz, row) for row in coarse]) * framing.microphone(
        station.band_hz
    )
    step = np.interp(range_m, grid_m, np.arange(GRID_RANGES))
    weights = np.maximum(0, 1 - np.abs(step[:, None] - np.arange(GRID_RANGES))) * (gain / range_m)[:, None]
    return np.asarray(weights.astype(np.float32) @ by_bin.astype(np.float32))


def _beat(cycles: Floats, depth: float) -> Samples:
    """An envelope of unit power that swells once a cycle."""
    phase = (cycles - np.floor(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    return np.asarray((1 + depth * np.cos(phase)) / np.float32(np.sqrt(1 + depth**2 / 2)), dtype=np.float32)
