import pytest

from passby.audio.capture import choose_device

NAMES = ["USB Mic: Audio (hw:2,0)", "USB Camera: Audio (hw:1,0)", "sysdefault", "default"]
DEVICES = [{"name": name, "default": name == "default"} for name in NAMES]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [("usb mic", 0), ("USB Mic: Audio (hw:1,0)", 0), ("hw:1,0", 1), ("default", 3), (None, 3)],
)
def test_a_device_is_found_by_name_even_when_renumbered(wanted, index):
    assert choose_device(DEVICES, wanted) is DEVICES[index]


@pytest.mark.parametrize(("wanted", "cause"), [("USB", "fits several"), ("Zoom", "there are: 'USB Mic")])
def test_no_other_device_is_taken_in_its_place(wanted, cause):
    with pytest.raises(LookupError, match=cause):
        choose_device(DEVICES, wanted)
