import time

import numpy as np
import pytest
import soundfile

from passby.audio.recording import open_recording
from passby.audio.start_time import parse_start_time
from passby.errors import PassbyError


@pytest.fixture(autouse=True)
def two_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        "2026-05-01T07:30:00Z",
        " 2026-05-01 07:30 utc",
        "2026-05-01 09:30",
        "2026/5/1 9:30:00",
        "2026-05-01 02:30:00 -0500",
        "2026-05-01 10:30 UTC+03:00",
        "2026-05-01 10:30 UTC+3",
        "20260501_093000",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_start_time(text).isoformat() == "2026-05-01T07:30:00+00:00"


@pytest.mark.parametrize("text", ["01/05/2026 09:30", "yesterday", "", "2026-13-01", "0001-01-01", "09:30"])
def test_ambiguous_or_impossible_times_are_refused(text):
    with pytest.raises(PassbyError, match="year first"):
        parse_start_time(text)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("Recorded at 07:30:00 01/05/2026 (UTC) by AudioMoth 1", "2026-05-01 07:30:00.500000+00:00"),
        ("Recorded at 04:00:00 01/05/2026 (UTC-3:30) by AudioMoth 1", "2026-05-01 07:30:00.500000+00:00"),
        ("Recorded at 07:30:00 31/02/2026 (UTC) by AudioMoth 1", "None"),
    ],
)
def test_audiomoth_comment(tmp_path, comment, expected):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 8000, 1) as file:
        file.comment = comment
        file.write(np.zeros(8000))
    assert str(open_recording(tmp_path / "a.wav", start_s=0.5).start_time) == expected


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        (b"2026-05-0109:30:00", "2026-05-01 07:30:00+00:00"),
        (b"2026:05:0109.30.00", "2026-05-01 07:30:00+00:00"),
        (b"0000-00-0000:00:00", "None"),
    ],
)
def test_broadcast_wav_time_is_local(tmp_path, stamp, expected):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.zeros(8000), 8000)
    body = (
        b"WAVEbext"
        + (602).to_bytes(4, "little")
        + (bytes(320) + stamp).ljust(602, b"\0")
        + path.read_bytes()[12:]
    )
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert str(open_recording(path).start_time) == expected
