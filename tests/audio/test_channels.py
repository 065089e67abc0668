import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passby.audio.channels import ChannelPicker

RNG = np.random.default_rng(0)
LIVE = RNG.normal(0, 0.01, 8000).astype(np.float32)
DEAD = {
    "zeros": np.zeros(8000),
    "dc": np.full(8000, 0.3),
    "drift": np.linspace(0.3, 0.31, 8000),
    "dither": RNG.integers(-1, 2, 8000) / 32768,
    "nan": np.full(8000, np.nan),
}


@pytest.mark.parametrize("dead", DEAD)
@pytest.mark.parametrize("live_at", [0, 1])
def test_the_live_channel_is_taken(dead, live_at):
    frames = np.column_stack([LIVE, DEAD[dead]] if live_at == 0 else [DEAD[dead], LIVE])
    np.testing.assert_array_equal(ChannelPicker(2).pick(frames), LIVE)


def test_the_first_of_two_live_channels_is_taken_though_it_is_quieter():
    np.testing.assert_array_equal(ChannelPicker(2).pick(np.column_stack([LIVE, -4 * LIVE])), LIVE)


@given(size=st.integers(1, 3000), dead=st.sampled_from(sorted(DEAD)))
def test_the_choice_does_not_depend_on_the_block_size(size, dead):
    frames, picker = np.column_stack([DEAD[dead], LIVE, 2 * LIVE]), ChannelPicker(3)
    heard = np.concatenate([picker.pick(frames[at : at + size]) for at in range(0, len(frames), size)])
    np.testing.assert_array_equal(heard[2000:], LIVE[2000:])


@pytest.mark.parametrize(("dtype", "values"), [("u1", [0, 128, 192]), (">i2", [-32768, 0, 16384])])
def test_integers_are_scaled_to_full_scale_one(dtype, values):
    assert ChannelPicker(1).pick(np.array(values, dtype)[:, None]).tolist() == [-1, 0, 0.5]
