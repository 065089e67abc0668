"""Cutting passes out of a stream. The daemon, `classify` and training all take their scans from here."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from passby.arrays import Clip, Samples
from passby.audio.channels import Multichannel
from passby.detection.sound import Cut, Grid, UnbrokenSound
from passby.dsp.resample import Resampler
from passby.dsp.silence import Gap, GapBridge, SilenceFinder
from passby.errors import PassbyError
from passby.profile import Profile

HELD_S = 5.0  # more than the resampler and a bridge ever hold back


class PreparedBlock(NamedTuple):
    """A block at the profile's rate, with its drop-outs bridged."""

    parts: list[Clip | None]  # None where the sound breaks off
    heard: int  # the column of the channel that is heard
    end_s: float


class PassCutter:
    """Takes blocks of any size. Use each list of cuts before asking for the next: its audio is soon forgotten.

    With `has_looks`, it also gives a pass while it approaches. `start_s` is the time of the first sample.
    `push` is `prepare` and then `cut`. The two share no state, so one thread may prepare while another cuts.
    """

    def __init__(self, profile: Profile, rate_hz: float, *, has_looks: bool, start_s: float = 0.0) -> None:
        self.profile, self._rate_hz, self.heard_s = profile, rate_hz, start_s
        self._look_s = profile.scans.hop_s if has_looks else None
        self._input: _Input | None = None
        self._prepared_s = start_s
        self._sound: UnbrokenSound | None = None
        self._heard = 0

    @property
    def idle_s(self) -> float:
        """How much more sound it takes, at the least, before `push` can give anything."""
        if self._sound is None:
            return 0.0
        return self._sound.idle_s - (self.heard_s - self._sound.seconds(self._sound.length))

    @property
    def earliest_s(self) -> float:
        """No pass that is still to come begins before this."""
        return self._sound.earliest_s if self._sound else self.heard_s - HELD_S

    @property
    def grid(self) -> Grid | None:
        """It begins afresh after each long silence."""
        return self._sound.grid if self._sound else None

    def use(self, profile: Profile, *, has_looks: bool) -> None:
        """Go on for another model, whose profile cuts passes alike."""
        self.profile, self._look_s = profile, profile.scans.hop_s if has_looks else None
        if self._sound:
            self._sound.use(profile, look_s=self._look_s)

    def push(self, block: Multichannel) -> Iterator[list[Cut]]:
        return self.cut(self.prepare(block))

    def prepare(self, block: Multichannel) -> PreparedBlock:
        channels, parts = block.raw.shape[1], []
        if self._input is None or channels != self._input.channels:  # a camera can change them in mid-stream
            parts = self._end_input()
            self._input = _Input(self._rate_hz, self.profile.rate_hz, channels, self._prepared_s)
        parts += self._input.push(block)
        self._prepared_s = self._input.end_s
        return PreparedBlock(parts, block.heard, self._prepared_s)

    def cut(self, block: PreparedBlock) -> Iterator[list[Cut]]:
        parts, self._heard, self.heard_s = block
        for part in parts:
            if part is None:
                yield self._sound.flush() if self._sound else []
                self._sound = None
            else:
                self._sound = self._sound or UnbrokenSound(self.profile, part.start_s, look_s=self._look_s)
                # The end of a stream that had fewer channels may lack the one that is heard now.
                yield self._sound.push(part.samples, min(self._heard, part.samples.shape[1] - 1))

    def cut_all(self, blocks: Iterable[Multichannel]) -> Iterator[list[Cut]]:
        for block in blocks:
            yield from self.push(block)
        yield from self.flush()

    def flush(self) -> Iterator[list[Cut]]:
        return self.cut(PreparedBlock(self._end_input(), self._heard, self._prepared_s))

    def _end_input(self) -> list[Clip | None]:
        ended, self._input = self._input, None
        return [*ended.flush(), None] if ended else []


class _Input:
    """Resamples a stream whose channels stay the same, and bridges its drop-outs."""

    def __init__(self, from_hz: float, to_hz: float, channels: int, start_s: float) -> None:
        self._from_hz, self._to_hz, self.channels, self._start_s = from_hz, to_hz, channels, start_s
        self._silences = SilenceFinder(from_hz)
        self._resampler, self._bridge = (
            Resampler(from_hz, to_hz, channels),
            GapBridge(to_hz, channels, start_s),
        )

    @property
    def end_s(self) -> float:
        return self._start_s + self._silences.count / self._from_hz

    def push(self, block: Multichannel) -> list[Clip | None]:
        frames = self._resampler.push_channels(map(block.channel, range(self.channels)))
        if not np.isfinite(frames).all():
            raise PassbyError("the audio has NaN or infinite samples")
        gaps = self._silences.push(block.channel(block.heard))
        return self._bridged(frames, gaps, self._silences.repeats_from, self._silences.count)

    def flush(self) -> list[Clip | None]:
        trailing, count = self._silences.flush(), self._silences.count
        return self._bridged(self._resampler.flush(), [], trailing[0][0] if trailing else count, None)

    def _bridged(
        self, frames: Samples, gaps: list[Gap], sound_end: int, count: int | None
    ) -> list[Clip | None]:
        scale = self._to_hz / self._from_hz
        gaps = [(round(start * scale), round(end * scale)) for start, end in gaps]
        silent_until = None if count is None else round(count * scale)
        return [
            part and Clip(part[1], self._to_hz, self._start_s + part[0] / self._to_hz)
            for part in self._bridge.push(frames, gaps, round(sound_end * scale), silent_until)
        ]
