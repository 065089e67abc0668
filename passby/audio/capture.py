"""The only code that touches PortAudio: a small process that writes frames to its standard output.

PortAudio can hang or abort in any call, its import included, and it lists devices only once. So each attempt
is a new process that its parent can kill. It imports no numpy and nothing of passby, to stay small.
"""

import json
import os
import re
import signal
import struct
import sys
import time
from typing import Any

OUT = 1
HEADER = struct.Struct("<cId")  # kind, bytes that follow, the monotonic clock
OPENED, AUDIO, AUDIO_AFTER_GAP, DEVICES, FAILED, NO_PORTAUDIO = b"O", b"A", b"G", b"D", b"F", b"P"

BLOCK_S = 0.05  # each block costs a wake-up, and a decision waits for the end of its block
BUFFER_S = 2.8 * BLOCK_S  # asked for more, ALSA would hand over blocks in pairs
GIVE_UP_S = 12  # without progress; this also ends a hung process whose parent was killed
MAX_REAL_CHANNELS = 16  # sound servers and ALSA plug-ins claim 32 or more, whatever is behind them

Device = dict[str, Any]


def choose_device(devices: list[Device], wanted: str | None) -> Device:
    """By its whole name or a part that fits only one, in any letter case. None means the default."""

    def plain(name: str) -> str:
        return re.sub(r" \(hw:\d+,\d+\)$", "", name).casefold()  # ALSA renumbers cards

    if wanted is None:
        found = [device for device in devices if device["default"]][:1]
    else:
        found = (
            [device for device in devices if device["name"] == wanted][:1]
            or [device for device in devices if plain(device["name"]) == plain(wanted)]
            or [device for device in devices if plain(wanted) in device["name"].casefold()]
        )
    if len(found) == 1:
        return found[0]
    names = ", ".join(repr(device["name"]) for device in found or devices) or "none"
    if found:
        raise LookupError(f"{wanted!r} fits several microphones: {names}")
    which = "default microphone" if wanted is None else f"microphone named {wanted!r}"
    raise LookupError(f"no {which}, or another program holds it; there are: {names}")


def _send(kind: bytes, content: bytes) -> None:
    os.write(OUT, HEADER.pack(kind, len(content), 0.0) + content)


def _record(
    sounddevice: Any, device: Device, channel: int | None, rate_hz: int | None, backlog_s: float
) -> None:
    channels = device["channels"] if device["channels"] <= MAX_REAL_CHANNELS else channel or 2
    if channel is not None and channel > device["channels"]:
        raise LookupError(f"{device['name']!r} has no channel {channel}; it has {device['channels']}")
    backlog, lost = bytearray(), False

    def on_audio(data: Any, frames: int, timing: Any, status: Any) -> None:
        """Only copies, and never waits for the parent."""
        nonlocal lost
        signal.alarm(GIVE_UP_S)
        kind = AUDIO_AFTER_GAP if lost or status.input_overflow else AUDIO
        if not (lost := len(backlog) > len(data) * backlog_s / BLOCK_S):
            backlog.extend(HEADER.pack(kind, len(data), time.monotonic()))
            backlog.extend(data)
        try:
            del backlog[: os.write(OUT, backlog)]
        except BlockingIOError:
            pass
        except OSError:
            os._exit(0)  # the parent is gone

    def open_at(rate: float) -> Any:
        return sounddevice.RawInputStream(
            rate, round(rate * BLOCK_S), device["index"], channels, "float32", BUFFER_S, callback=on_audio
        )

    try:
        stream = open_at(rate_hz or device["rate_hz"])
    except sounddevice.PortAudioError:
        if rate_hz is None:
            raise
        stream = open_at(device["rate_hz"])  # many USB microphones have only one rate
    opened = {"name": device["name"], "rate_hz": stream.samplerate, "channels": channels}
    _send(OPENED, json.dumps(opened).encode())
    os.set_blocking(OUT, False)
    stream.start()
    while True:
        signal.pause()


def _main(request: dict[str, Any] | None) -> None:
    signal.alarm(GIVE_UP_S)
    try:
        import sounddevice
    except OSError:
        _send(NO_PORTAUDIO, b"")
        return
    default = sounddevice.default.device[0]
    devices = [
        {
            "index": device["index"],
            "name": device["name"],
            "channels": device["max_input_channels"],
            "rate_hz": device["default_samplerate"],
            "default": device["index"] == default,
        }
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]
    if request is None:
        _send(DEVICES, json.dumps(devices).encode())
    else:
        _record(sounddevice, choose_device(devices, request.pop("device")), **request)


if __name__ == "__main__":
    try:
        _main(json.loads(sys.argv[1]))
    except Exception as error:
        _send(FAILED, str(error).encode(errors="replace"))
    finally:
        os._exit(0)  # an orderly close can hang
