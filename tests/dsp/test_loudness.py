import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passby.dsp.loudness import NoiseMeter, measure_loudness
from passby.dsp.weighting import a_weighting_db

# IEC 61672-1, Table 3: the A-weighting and class 1's limits, by the number of the third-octave band.
TONES = {
    10: (-70.4, -np.inf, 3.0),
    12: (-56.7, -4.0, 2.0),
    13: (-50.5, -2.0, 2.0),
    15: (-39.4, -1.5, 1.5),
    18: (-26.2, -1.0, 1.0),
    21: (-16.1, -1.0, 1.0),
    24: (-8.6, -1.0, 1.0),
    26: (-4.8, -1.0, 1.0),
    27: (-3.2, -1.0, 1.0),
    30: (0.0, -0.7, 0.7),
    33: (1.2, -1.0, 1.0),
    35: (1.2, -1.0, 1.0),
    36: (1.0, -1.0, 1.0),
    38: (-0.1, -2.0, 1.5),
    39: (-1.1, -2.5, 1.5),
    40: (-2.5, -3.0, 2.0),
    41: (-4.3, -5.0, 2.0),
    42: (-6.6, -16.0, 2.5),
    43: (-9.3, -np.inf, 3.0),
}
# Table 4: LAFmax and LAE of a 4 kHz burst of this many ms, from the steady level. 0.5 dB is its tightest limit.
BURSTS = {1000: (0, 0), 200: (-1, -7), 50: (-4.8, -13), 10: (-11.1, -20), 2: (-18, -27), 0.25: (-27, -36)}


def sine(hz, duration_s, rate_hz):
    return np.sin(2 * np.pi * hz * np.arange(round(duration_s * rate_hz)) / rate_hz).astype(np.float32)


def metered(samples, rate_hz, *args, **options):
    meter = NoiseMeter(rate_hz, *args, **options)
    meter.push(samples)
    return meter


@pytest.mark.parametrize("rate_hz", [1025.641, 8000, 16_000, 22_050, 44_100, 48_000, 96_000, 384_000])
def test_tones_are_within_class_1(rate_hz):
    for band, (weight_db, under_db, over_db) in TONES.items():
        if (hz := 10 ** (band / 10)) < 0.46 * rate_hz:
            heard = measure_loudness(0.5 * sine(hz, 1.5, rate_hz), rate_hz, 106.02, first=round(rate_hz / 2))
            assert under_db <= heard.exposure_db - 100 - weight_db <= over_db, hz


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100, 48_000, 96_000])
def test_tones_follow_the_standards_curve_closely(rate_hz):
    tones_hz = np.geomspace(20, min(20_000, 0.46 * rate_hz), 25)
    heard = [measure_loudness(sine(hz, 1.5, rate_hz), rate_hz, first=rate_hz // 2) for hz in tones_hz]
    np.testing.assert_allclose([each.exposure_db for each in heard], a_weighting_db(tones_hz), atol=0.1)


@pytest.mark.parametrize("rate_hz", [16_000, 44_100, 48_000])
@pytest.mark.parametrize("burst_ms", BURSTS)
def test_tone_bursts_are_within_class_1(rate_hz, burst_ms):
    steady_db = measure_loudness(sine(4000, 2, rate_hz), rate_hz, first=rate_hz).peak_db
    for lead in (1000, 1111):
        burst = np.pad(sine(4000, burst_ms / 1000, rate_hz), (lead, rate_hz))
        heard = measure_loudness(burst, rate_hz)
        assert np.subtract(heard[:2], steady_db) == pytest.approx(
            BURSTS[burst_ms], abs=0.5 + (burst_ms < 1) / 2
        )


def test_the_level_decays_as_fast_does():
    meter = metered(np.pad(sine(4000, 1, 48_000), (0, 48_000)), 48_000)
    noise = meter.take()
    step_s = noise.duration_s / len(noise.laf_db)
    assert (noise.laf_db[12] - noise.laf_db[16]) / (4 * step_s) == pytest.approx(34.7, abs=0.2)


@given(cuts=st.lists(st.integers(0, 400_000), max_size=12))
def test_blocks_of_any_size_give_the_same_levels(cuts):
    rng = np.random.default_rng(0)
    sound = (rng.standard_normal(400_001) * np.linspace(0.001, 0.1, 400_001)).astype(np.float32)
    whole, meter, taken = metered(sound, 16_000), NoiseMeter(16_000), []
    for block in np.split(sound.copy(), sorted(cuts)):
        meter.push(block)
        block[:] = 1
        taken.append(meter.take())
    taken.append(meter.take(to_end=True))
    laf_db = np.concatenate([part.laf_db for part in taken if part])
    np.testing.assert_allclose(laf_db, whole.take(to_end=True).laf_db, atol=1e-3)


def test_the_noise_levels_give_laeq_and_la90():
    tone = sine(1000, 60, 8000) * np.repeat(np.float32([0.001, 0.1, 0.01]), 160_000)
    noise = metered(tone, 8000, 120, start_s=7).take(to_end=True)
    assert (noise.start_s, noise.duration_s) == pytest.approx((7, 60))
    assert np.percentile(noise.laf_db, 10) == pytest.approx(60, abs=0.05)
    assert 10 * np.log10(np.mean(10 ** (noise.laf_db / 10))) == pytest.approx(95.27, abs=0.05)


def test_an_offset_and_a_rumble_do_not_hide_a_faint_tone():
    sound = 0.3 + 0.5 * sine(2, 3, 48_000) + 1e-3 * sine(1000, 3, 48_000)
    assert measure_loudness(sound, 48_000, first=96_000).exposure_db == pytest.approx(-60, abs=0.1)
    assert measure_loudness(0.3 + 1e-4 * sine(1000, 1, 48_000), 48_000).peak_db == pytest.approx(-80, abs=0.1)


def test_clipping_is_marked_where_it_was_and_loud_floats_are_not_clipped():
    noise = np.random.default_rng(0).normal(0, 0.1, 3 * 8000).astype(np.float32)
    noise[8000:16_000] *= 10
    levels = [measure_loudness(noise.clip(-1, 1)[: at + 8000], 8000, first=at) for at in (0, 8000, 16_000)]
    assert [each.clipped for each in levels] == [False, True, False]
    assert not measure_loudness(noise, 8000).clipped


@pytest.mark.parametrize(("count", "first"), [(8000, 0), (0, 0), (10, 0), (8000, 9000)])
def test_silence_and_no_sound_at_all_have_no_level(count, first):
    assert measure_loudness(np.zeros(count, np.float32), 8000, first=first) is None
