import http.server
import os
import threading
import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from passby.audio.recording import find_recordings, open_recording
from passby.errors import PassbyError

RATE = 16000


def sweep(seconds=6.0):
    """No two moments sound alike, so a shift in time shows."""
    t = np.arange(round(seconds * RATE)) / RATE
    return (0.4 * np.sin(2 * np.pi * (200 + 300 * t / seconds) * t)).astype(np.float32)


def read(path, **options):
    blocks = list(open_recording(path, **options).blocks())
    assert all(b.dtype == np.float32 and b.ndim == 1 and len(b) and np.isfinite(b).all() for b in blocks)
    return np.concatenate(blocks)


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


def misfit(heard, expected):
    count = min(len(heard), len(expected))
    return np.std(heard[:count] - expected[:count]) / np.std(expected)


def write(path, samples, kind):
    """`kind` is a container and a codec: in upper case libsndfile's, in lower case FFmpeg's."""
    container, codec = kind.split("/")
    if container.isupper():
        soundfile.write(path, samples, RATE, codec, format=container)
        return path
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    return path


LOSSLESS = [
    *(f"WAV/{codec}" for codec in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *("RF64/PCM_16", "W64/PCM_16", "AIFF/PCM_16", "FLAC/PCM_16", "FLAC/PCM_24"),
]
LOSSY = ["WAV/PCM_U8", "OGG/VORBIS", "MP3/MPEG_LAYER_III", "ipod/aac"]


@pytest.mark.parametrize("kind", LOSSLESS + LOSSY)
def test_every_format_gives_the_samples_whatever_the_file_is_named(tmp_path, caplog, capfd, kind):
    path, tolerance = write(tmp_path / "pass.wav", sweep(), kind), 1e-4 if kind in LOSSLESS else 0.1
    recording = open_recording(path)
    assert (recording.rate_hz, recording.name, recording.start_time) == (RATE, str(path), None)
    assert recording.duration_s == pytest.approx(6, abs=0.15)
    assert misfit(read(path), sweep()) < tolerance
    part = read(path, start_s=3.25, end_s=4.5)
    assert len(part) == 1.25 * RATE
    assert misfit(part, sweep()[round(3.25 * RATE) :]) < tolerance
    assert warnings(caplog) == [] and capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", ["adts/aac", "ogg/libopus", "webm/libopus", "wav/libmp3lame"])
def test_streams_without_an_exact_length_are_not_called_damaged(tmp_path, caplog, kind):
    path = write(tmp_path / "pass.wav", sweep(), kind)
    assert len(read(path)) / open_recording(path).rate_hz == pytest.approx(6, abs=0.2)
    assert warnings(caplog) == []


@pytest.mark.parametrize(
    "kind", ["WAV/PCM_16", "RF64/PCM_16", "AIFF/PCM_16", "FLAC/PCM_16", "OGG/VORBIS", "MP3/MPEG_LAYER_III"]
)
def test_a_cut_off_file_is_used_as_far_as_it_goes_with_one_warning(tmp_path, caplog, capfd, kind):
    path = write(tmp_path / "cut", sweep(30), kind)
    os.truncate(path, path.stat().st_size * 2 // 3)
    recording = open_recording(path)
    heard = np.concatenate(list(recording.blocks()))
    list(recording.blocks())
    assert 15 < len(heard) / RATE < 23 and misfit(heard, sweep(30)) < 0.1
    assert warnings(caplog) == [f"{path} is cut off or was never closed, and is used as far as it goes"]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("stated_bytes", [0, 2 * RATE, 0xFFFFFFFF])
def test_a_wav_that_was_never_closed_is_read_to_its_end(tmp_path, caplog, stated_bytes):
    path = write(tmp_path / "open.wav", sweep(), "WAV/PCM_16")
    content = bytearray(path.read_bytes())
    content[4:8] = min(stated_bytes + 36, 0xFFFFFFFF).to_bytes(4, "little")
    content[40:44] = stated_bytes.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_allclose(read(path), sweep(), atol=1e-4)
    np.testing.assert_allclose(read(path, start_s=4, end_s=5), sweep()[4 * RATE : 5 * RATE], atol=1e-4)
    assert "never closed" in warnings(caplog)[0]


def test_only_a_part_that_reaches_the_cut_is_warned_of(tmp_path, caplog):
    path = write(tmp_path / "cut.wav", sweep(), "WAV/PCM_16")
    os.truncate(path, 44 + 2 * 4 * RATE)
    assert len(read(path, start_s=1, end_s=3)) == 2 * RATE and warnings(caplog) == []
    assert len(read(path, start_s=3, end_s=5)) == RATE and len(warnings(caplog)) == 1


def test_a_flac_that_was_never_closed_is_read(tmp_path, caplog):
    with soundfile.SoundFile(tmp_path / "live.flac", "w", RATE, 1) as file:
        file.write(sweep(30))
        (tmp_path / "open.flac").write_bytes((tmp_path / "live.flac").read_bytes())
    heard = read(tmp_path / "open.flac")
    assert len(heard) > 28 * RATE and misfit(heard, sweep(30)) < 1e-4
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("kind", ["FLAC/PCM_16", "ipod/aac"])
def test_sound_after_damage_keeps_its_time(tmp_path, caplog, kind):
    path = write(tmp_path / "hole", sweep(30), kind)
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 5000] = b"\x55" * 5000
    path.write_bytes(content)
    heard = read(path)
    assert misfit(heard[: 10 * RATE], sweep(30)) < 0.1
    assert misfit(heard[20 * RATE :], sweep(30)[20 * RATE :]) < 0.1
    assert warnings(caplog) == [f"{path} is damaged, and the parts that can be decoded are used"]


def test_invalid_samples_are_replaced_with_one_warning(tmp_path, caplog):
    samples = sweep(30)
    samples[[0, 100, 25 * RATE, 26 * RATE]] = np.nan, np.inf, 1e30, -np.inf
    heard = read(write(tmp_path / "nan.wav", samples, "WAV/FLOAT"))
    assert heard[100] == heard[99] and misfit(heard, sweep(30)) < 0.001
    assert len(warnings(caplog)) == 1 and "NaN" in warnings(caplog)[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (np.zeros(0), "empty"),
        (np.zeros(RATE), "silent"),
        (np.full((RATE, 2), 0.25), "silent"),
        (np.full(RATE, np.nan), "NaN"),
        (b"file,label\n" * 500, "not a sound file"),
        (b"RIFF\0\0\0\0WAVEfmt ", "not a sound file"),
        (b"\0\0\0\x18ftypM4A \0\0\0\0M4A isom" + bytes(999), "cut off before its index"),
    ],
    ids=range(8),
)
def test_a_useless_file_gets_one_line_and_no_warning(tmp_path, caplog, content, message):
    path = tmp_path / "bad.wav"
    path.write_bytes(content) if isinstance(content, bytes) else write(path, content, "WAV/FLOAT")
    with pytest.raises(PassbyError, match=f"^{path}: [^\n]*{message}[^\n]*$"):
        read(path)
    assert warnings(caplog) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel": 2}, "no channel 2"),
        ({"start_s": 7}, "ends at 6 s"),
        ({"start_s": 3, "end_s": 2}, "not a stretch"),
        ({"start_s": float("nan")}, "not a stretch"),
    ],
)
def test_impossible_requests_are_refused_on_opening(tmp_path, options, message):
    with pytest.raises(PassbyError, match=message):
        open_recording(write(tmp_path / "a.wav", sweep(), "WAV/PCM_16"), **options)


def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    with pytest.raises(PassbyError, match="standard input"):
        open_recording(tmp_path / "pipe.wav")


@pytest.mark.parametrize("kind", ["WAV/PCM_16", "OGG/VORBIS"])
def test_a_hissing_channel_is_passed_over_though_the_file_begins_with_silence(tmp_path, kind):
    live = np.concatenate([np.zeros(25 * RATE, np.float32), sweep(10)])
    hiss = np.random.default_rng(0).normal(0.01, 1e-4, len(live))
    path = write(tmp_path / "two", np.column_stack([hiss, live]), kind)
    assert misfit(read(path), live) < 0.1
    assert np.abs(read(path)[: 24 * RATE]).max() < 0.005
    assert read(path, channel=1).mean() == pytest.approx(0.01, abs=0.002)


def test_playlists_open_neither_other_files_nor_the_network(tmp_path):
    requests = []

    class Server(http.server.HTTPServer):
        def verify_request(self, request, address):
            requests.append(address)
            return False

    write(tmp_path / "other.mp3", sweep(), "mp3/libmp3lame")
    with Server(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        for name, text in {
            "list.wav": "ffconcat version 1.0\nfile other.mp3\n",
            "near.m3u8": playlist.format(tmp_path / "other.mp3"),
            "far.m3u8": playlist.format(f"http://127.0.0.1:{server.server_port}/other.mp3"),
        }.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(PassbyError, match="not a sound file"):
                read(tmp_path / name)
        server.shutdown()
    assert requests == []


@pytest.mark.parametrize(
    "name", ["concat:a|b.m4a", "50% [wet].raw", os.fsdecode(b"caf\xe9.wav")], ids=range(3)
)
@pytest.mark.parametrize("kind", ["WAV/PCM_16", "ipod/aac"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name, kind):
    monkeypatch.chdir(tmp_path)
    path = write(tmp_path / "a", sweep(2), kind).rename(name)
    assert misfit(read(path), sweep(2)) < 0.1


def test_memory_does_not_grow_with_the_length(tmp_path):
    def peak(minutes):
        with soundfile.SoundFile(tmp_path / "long.wav", "w", RATE, 1) as file:
            for _ in range(minutes):
                file.write(minute)
        tracemalloc.start()
        assert sum(map(len, open_recording(tmp_path / "long.wav").blocks())) == minutes * len(minute)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    minute = (sweep(60) * 32767).astype(np.int16)
    assert peak(36) < 1.1 * peak(12)


def test_folders_are_searched_for_recordings_only(tmp_path):
    wanted = ["a/Acoustics/Gv1a1002.mat", "a/b/x.FLAC", "a/y.WAV"]
    for name in [*wanted, "a/._y.WAV", "a/.Trash/z.wav", "a/notes.txt", "a/Seismic/Gv1sa1002.mat", "e/n.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/b/loop").symlink_to(tmp_path / "a")
    found = find_recordings([tmp_path / "a", tmp_path / "e", tmp_path / "gone.wav"])
    assert found == [tmp_path / name for name in [*wanted, "e", "gone.wav"]]
    for path, message in zip(found[-2:], ["no recordings", "No such file"], strict=True):
        with pytest.raises(PassbyError, match=message):
            open_recording(path)


def test_real_files_agree_with_libsndfile_or_are_refused_in_one_line(shared_data):
    refused = set()
    for path in find_recordings([shared_data / "formats"]):
        try:
            heard = read(path)
        except PassbyError as error:
            assert "\n" not in str(error)
            refused.add(path.name)
        else:
            if path.suffix == ".wav":
                np.testing.assert_allclose(heard, soundfile.read(path, always_2d=True)[0][:, 0], atol=1e-6)
            else:
                assert 4 < len(heard) / open_recording(path).rate_hz < 6
    assert {name for name in refused if not name.endswith(".mat")} == {
        "empty.wav",
        "test-44100Hz-le-1ch-4bytes-early-eof-no-data.wav",
        "test-44100Hz-le-1ch-4bytes-incomplete-chunk.wav",
    }
    assert len(refused) == 7
    assert (
        str(open_recording(shared_data / "formats/audiomoth.wav").start_time) == "2020-04-04 10:25:00+00:00"
    )


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "tagged.mp3", "w", RATE, 1) as file:
        file.title = "Hervanta"
        file.write(sweep(2))
    assert b"Hervanta" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Hervanta", b"H\xe4meenk\xff"))
    assert sum(map(len, open_recording(path).blocks())) == pytest.approx(2 * RATE, rel=0.1)
