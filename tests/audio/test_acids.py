import numpy as np
import pytest
import scipy.io

from passby.audio.recording import open_recording
from passby.errors import PassbyError

COUNTS = np.random.default_rng(0).integers(-32768, 32767, (3, 30_000))


def save(tmp_path, data, name="Output_data"):
    scipy.io.savemat(tmp_path / "Gv1a1002.mat", {name: data}, do_compression=True)
    return tmp_path / "Gv1a1002.mat"


@pytest.mark.parametrize("data", [COUNTS.astype("i2"), COUNTS.astype("i4"), COUNTS * 1.0, COUNTS / 32768])
def test_microphone_one_is_scaled_and_loses_its_last_twenty_samples(tmp_path, data):
    recording = open_recording(save(tmp_path, data))
    assert recording.rate_hz == pytest.approx(1025.641)
    np.testing.assert_allclose(np.concatenate(list(recording.blocks())), COUNTS[0, :-20] / 32768)


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (COUNTS[:2], "Output_data", "2 x 30000"),
        (COUNTS.T, "Output_data", "30000 x 3"),
        (COUNTS * 1j, "Output_data", "real numbers"),
        (COUNTS[:, :15], "Output_data", "empty"),
        (COUNTS, "x", "no variable Output_data"),
    ],
)
def test_other_contents_are_named(tmp_path, data, name, message):
    with pytest.raises(PassbyError, match=message):
        open_recording(save(tmp_path, data, name))


@pytest.mark.parametrize("size", [10, 130, 50_000])
def test_a_damaged_file_is_named(tmp_path, size):
    path = save(tmp_path, COUNTS)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(PassbyError, match="damaged"):
        open_recording(path)
