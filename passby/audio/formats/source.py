"""What the decoders of the file formats have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from passby.arrays import Frames
from passby.errors import PassbyError

MIN_RATE_HZ, MAX_RATE_HZ = 100, 1_000_000
MAX_CHANNELS = 256
BLOCK_S, MAX_BLOCK_BYTES = 240.0, 12 * 2**20  # each block costs as much as several seconds of its sound

CUT_OFF = "is cut off or was never closed, and is used as far as it goes"
DAMAGED = "is damaged, and the parts that can be decoded are used"

Warn = Callable[[str], None]  # takes the rest of a sentence that starts with the source's name


@dataclass(frozen=True)
class Source:
    """An opened file. `read(first_frame, block_frames, warn)` yields blocks from there to the end."""

    rate_hz: float
    channels: int
    frames: int | None  # None: not known before it has been read
    read: Callable[[int, int, Warn], Iterator[Frames]]
    tags: dict[str, str] = field(default_factory=dict)  # by name, in lower case
    container_s: float | None = None  # how long its container says it is, with any picture
    sample_bytes: int = 4  # in the blocks that it yields


def block_frames(rate_hz: float, channels: int, *, name: str, sample_bytes: int = 4) -> int:
    """How many frames to read at once. Refuses a rate or a channel count that no recorder has."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise PassbyError(f"{name}: a rate of {rate_hz:g} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise PassbyError(f"{name}: {channels} channels is outside 1 to {MAX_CHANNELS}")
    return min(round(BLOCK_S * rate_hz), MAX_BLOCK_BYTES // sample_bytes // channels)
