import io
import os

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from passby.audio.pcm import open_pcm
from passby.errors import PassbyError

SAMPLES = np.random.default_rng(0).uniform(-0.9, 0.9, (300, 2))
SUBTYPES = {"u8": "PCM_U8", "S16_LE": "PCM_16", "S24_3LE": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT"}


def encoded(subtype, container="RAW"):
    file = io.BytesIO()
    soundfile.write(file, SAMPLES, 8000, subtype, "LITTLE", container)
    return file.getvalue()


class Trickle(io.RawIOBase):
    def __init__(self, content, size):
        self.content, self.size = io.BytesIO(content), size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: self.size])


def read(stream, **options):
    return np.concatenate(list(open_pcm(stream, **{"rate_hz": 8000, "channels": 2} | options).blocks()))


@given(
    name=st.sampled_from(sorted(SUBTYPES)),
    size=st.integers(1, 500),
    container=st.sampled_from(["RAW", "WAV"]),
)
def test_bytes_may_arrive_in_any_pieces_and_behind_a_wav_header(name, size, container):
    heard = read(Trickle(encoded(SUBTYPES[name], container), size), sample_format=name, channel=2)
    np.testing.assert_allclose(heard, SAMPLES[:, 1], atol=0.01 if name == "u8" else 1e-4)


def test_what_has_arrived_is_yielded_while_the_pipe_stays_open():
    output, into = os.pipe()
    with os.fdopen(output, "rb") as stream, os.fdopen(into, "wb", 0) as feed:
        feed.write(encoded("PCM_16"))
        blocks, count = open_pcm(stream, rate_hz=8000, channels=2).blocks(), 0
        while count < len(SAMPLES):
            count += len(next(blocks))
        assert count == len(SAMPLES)


def test_a_broken_last_frame_is_reported(caplog):
    assert len(read(io.BytesIO(encoded("PCM_16")[:-1]))) == len(SAMPLES) - 1
    assert "middle of a frame" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (bytes(400), {}, "silent"),
        (b"fLaC" + bytes(100), {}, "not raw PCM"),
        (encoded("PCM_16", "WAV"), {"rate_hz": 48000}, "header says 8000 Hz"),
        (b"", {"sample_format": "S24_LE"}, "unknown sample format"),
        (b"", {"rate_hz": 0}, "rate of 0 Hz"),
        (b"", {"channels": 0}, "0 channels"),
    ],
    ids=range(7),
)
def test_bad_input_is_named(content, options, message):
    with pytest.raises(PassbyError, match=message):
        read(io.BytesIO(content), **options)
