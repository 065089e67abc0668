"""Files as recorders and cameras write them."""

import itertools
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
import soundfile

from passby.audio.joining import find_runs
from passby.audio.recording import find_recordings, open_recording
from passby.detection.offline.classify import classify
from passby.detection.offline.replay import replay
from passby.fusion.store import load_model
from scripts.faults.sounds import RATE_HZ, hiss, lap

SIX = datetime(2026, 5, 1, 6, tzinfo=UTC)


def read(path, **options):
    return np.concatenate(list(open_recording(path, **options).blocks()))


def encode(path, container, codec, *, rate_hz=16000, layout="mono", seconds=4, beep_s=1, picture_lead_s=None):
    """Faint noise with a beep of half a second."""
    t = np.arange(seconds * rate_hz) / rate_hz
    sound = 0.5 * np.sin(2 * np.pi * 500 * t) * (abs(t - beep_s - 0.25) < 0.25)
    sound += np.random.default_rng(0).normal(0, 0.003, len(t))
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate_hz, layout=layout)
        frame = av.AudioFrame.from_ndarray(
            np.tile(sound, (stream.cctx.channels, 1)), format="dblp", layout=layout
        )
        frame.sample_rate, frame.pts = rate_hz, round((picture_lead_s or 0) * rate_hz)
        if picture_lead_s is not None:
            video = output.add_stream(
                "flv" if container == "flv" else "mpeg2video", rate=25, width=32, height=32
            )
            for number in range(25 * seconds):
                picture = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), format="yuv420p")
                picture.pts = number
                output.mux(video.encode(picture))
            output.mux(video.encode(None))
        output.mux(stream.encode(frame) + stream.encode(None))
    return path


def beeps_s(path, **options):
    loud = np.flatnonzero(np.abs(read(path, **options)) > 0.35) / open_recording(path).rate_hz
    return loud[np.diff(loud, prepend=-9) > 1].tolist()


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.ts", "mpegts", "aac"),
        ("a.MTS", "mpegts", "mp2"),
        ("a.avi", "avi", "pcm_s16le"),
        ("a.mkv", "matroska", "libopus"),
        ("a.mpg", "mpeg", "mp2"),
        ("a.flv", "flv", "aac"),
        ("a.unheard-of", "nut", "pcm_alaw"),
    ],
)
def test_a_cameras_file_is_found_and_read(tmp_path, caplog, name, container, codec):
    path = encode(tmp_path / name, container, codec, picture_lead_s=0)
    assert find_recordings([tmp_path]) == [path]
    assert beeps_s(path) == pytest.approx([1], abs=0.1) and not caplog.text


def test_times_count_from_the_picture_when_the_sound_starts_later(tmp_path):
    path = encode(tmp_path / "a.mkv", "matroska", "flac", picture_lead_s=2)
    assert beeps_s(path) == pytest.approx([3], abs=0.01)
    assert beeps_s(path, start_s=2.5) == pytest.approx([0.5], abs=0.01)


def test_a_folder_names_what_it_leaves_out(tmp_path, caplog):
    kept = encode(tmp_path / "a.mp4", "mp4", "aac")
    (tmp_path / "a.LRV").write_bytes(kept.read_bytes())
    (tmp_path / "b.wac").write_bytes(b"WAac" + bytes(100))
    (tmp_path / "CONFIG.TXT").write_text("gain")
    assert find_recordings([tmp_path]) == [kept]
    assert "a.LRV" in caplog.text and "2 such file(s) left out" in caplog.text


@pytest.mark.parametrize(
    ("container", "codec"),
    [("adts", "aac"), ("mp2", "mp2"), ("mpegts", "aac"), ("ogg", "libopus"), ("flac", "flac")],
)
def test_a_stream_that_changes_rate_and_channels_is_read_to_its_end(tmp_path, container, codec):
    forms = [(16000, "mono"), (48000, "stereo"), (24000, "mono")]
    parts = [
        encode(tmp_path / "part", container, codec, rate_hz=hz, layout=layout).read_bytes()
        for hz, layout in forms
    ]
    (path := tmp_path / "joined").write_bytes(b"".join(parts))
    assert beeps_s(path) == pytest.approx([1, 5, 9], abs=0.3)


@pytest.mark.parametrize("rates_hz", [(16000, 48000), (48000, 16000)])
def test_joined_mp3_files_are_not_taken_for_the_first_one(tmp_path, caplog, rates_hz):
    parts = [encode(tmp_path / "part", "mp3", "libmp3lame", rate_hz=hz).read_bytes() for hz in rates_hz]
    (path := tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    assert open_recording(path).duration_s is None and open_recording(tmp_path / "part").duration_s >= 4
    assert beeps_s(path) == pytest.approx([1, 5], abs=0.3) and "cut off" not in caplog.text


def marker(units):
    return np.array([1 if units >> bit & 1 else -1 for bit in range(32)] + [0] * 224, np.int16)


@pytest.mark.parametrize("name", ["20260501_060000T.WAV", "renamed.wav", "060000T.flac"])
def test_a_triggered_recording_keeps_its_true_times(tmp_path, name):
    sound = (hiss(1, -30) * 2**15).astype(np.int16)
    with soundfile.SoundFile(path := tmp_path / name, "w", RATE_HZ, 1) as file:
        file.comment = "Recorded at 06:00:00 01/05/2026 (UTC) by AudioMoth 1"
        file.write(
            np.concatenate([sound[:12] * 0, marker(63), sound, marker(1000), marker(1), sound, marker(5)])
        )
    true = (
        np.concatenate([np.zeros(12 + 63 * 256), sound, np.zeros(1001 * 256), sound, np.zeros(5 * 256)])
        / 2**15
    )
    assert open_recording(path).duration_s == len(true) / RATE_HZ
    np.testing.assert_array_equal(read(path), true)
    for start_s, end_s in [(1, 2.5), (2.5, 35.5), (35.5, 36)]:
        part = true[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]
        np.testing.assert_array_equal(read(path, start_s=start_s, end_s=end_s), part)


def write_parts(folder, samples, cuts_s, pattern="{:%Y%m%dT%H%M%S}Z.wav"):
    paths = []
    for start_s, end_s in itertools.pairwise(cuts_s):
        paths.append(folder / pattern.format(SIX + timedelta(seconds=start_s)))
        paths[-1].parent.mkdir(exist_ok=True)
        soundfile.write(paths[-1], samples[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)], RATE_HZ)
    return paths


def test_consecutive_files_are_one_stream_to_replay_but_not_to_classify(tmp_path, road_model):
    model, sound = load_model(road_model), np.tile(lap(), 2)
    (whole,) = write_parts(tmp_path / "whole", sound, [0, len(sound) / RATE_HZ])
    parts = write_parts(
        tmp_path / "parts", sound, [*range(0, len(sound) // RATE_HZ, 4), len(sound) / RATE_HZ]
    )
    expected, joined = ([m for m in replay(path, model) if m.topic == "event"] for path in (whole, parts))
    assert len(joined) == len(expected) == len({event.event_id for event in joined}) == 2
    for event, true in zip(joined, expected, strict=True):
        assert event.source == str(parts[int(true.cpa_s // 4)]) and event.cpa_s == pytest.approx(
            true.cpa_s % 4
        )
        assert (event.cpa_time, event.llr) == (true.cpa_time, pytest.approx(true.llr, abs=1e-3))
    assert len(list(classify(parts, model))) == len(parts)


def test_a_pass_across_files_of_integers_and_floats_keeps_its_level(tmp_path):
    sound = lap()
    parts = write_parts(tmp_path / "parts", sound, [*range(len(sound) // RATE_HZ), len(sound) / RATE_HZ])
    (expected,) = replay(parts)
    for path in parts[::2]:
        soundfile.write(path, soundfile.read(path)[0], RATE_HZ, "FLOAT")
    (mixed,) = replay(parts)
    assert (mixed.cpa_time, mixed.peak_db, mixed.exposure_db) == (
        expected.cpa_time,
        expected.peak_db,
        expected.exposure_db,
    )


def test_only_one_recorders_files_join_and_only_where_their_times_meet(tmp_path):
    north, south = (
        write_parts(tmp_path, hiss(20), [0, 4.4, 9, 13], f"{{:%Y%m%d_%H%M%S}}_{name}.wav")
        for name in ("north", "south")
    )
    later = write_parts(tmp_path, hiss(20), [16, 20], "{:%Y%m%d_%H%M%S}_north.wav")
    elsewhere = write_parts(tmp_path / "other", hiss(20), [13, 16], "{:%Y%m%d_%H%M%S}_north.wav")
    assert find_runs(find_recordings([tmp_path])) == [north, south, later, elsewhere]


def test_a_bad_file_in_a_run_is_reported_and_the_rest_keep_their_times(tmp_path):
    sound, errors = np.append(np.zeros(5 * RATE_HZ), lap()), []
    parts = write_parts(tmp_path, sound, [0, 5, len(sound) / RATE_HZ])
    (event,), (alone,) = replay(tmp_path, on_error=errors.append), replay(parts[1])
    assert event.cpa_s == pytest.approx(alone.cpa_s, abs=0.3) and "silent" in str(errors[0])
