"""The US Army Research Laboratory's ACIDS files: their names, and the MAT layout."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from passby.arrays import Frames
from passby.audio.formats.source import Source, Warn
from passby.errors import PassbyError

RATE_HZ = 40000 / 39  # not stored in the files
VARIABLE = "Output_data"
MICROPHONES = 3
FULL_SCALE_COUNTS = 2.0**15
BAD_TAIL_FRAMES = 20  # can be outliers, which would win the search for the CPA
MAX_HOURS = 2  # a MAT file is loaded whole

_NAME = re.compile(r"gv([1-9])(s?)([a-d])(\d)(\d{3})\.mat", re.IGNORECASE)


class AcidsName(NamedTuple):
    vehicle: str  # "1" to "9"
    seismic: bool
    site: str
    station: int
    run: int

    @property
    def group(self) -> str:
        """Two stations hear one run, so their files are one pass."""
        return f"{self.site}{self.run:03d}"


def parse_name(path: Path) -> AcidsName | None:
    """The parts of a name such as `Gv1a1002.mat`; None for any other name."""
    match = _NAME.fullmatch(path.name)
    return match and AcidsName(match[1], bool(match[2]), match[3].lower(), int(match[4]), int(match[5]))


def open_acids(path: Path) -> Source:
    frames = _load(path)[:, :-BAD_TAIL_FRAMES].T
    if frames.dtype != np.int16:  # whose full scale is already right
        frames = frames.astype(np.float64)
        peak = np.abs(frames).max(initial=0, where=np.isfinite(frames))
        frames /= max(peak, FULL_SCALE_COUNTS) if peak > 1 else 1

    def read(position: int, block_frames: int, warn: Warn) -> Iterator[Frames]:
        return (frames[at : at + block_frames] for at in range(position, len(frames), block_frames))

    return Source(RATE_HZ, MICROPHONES, len(frames), read)


def _load(path: Path) -> Frames:
    import scipy.io

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_shape(path, {name: shape for name, shape, _ in scipy.io.whosmat(file)})
            data = scipy.io.loadmat(file, variable_names=[VARIABLE])[VARIABLE]
        except PassbyError:
            raise
        except NotImplementedError as error:
            raise PassbyError(
                f"{path}: a version 7.3 MAT file; save it again with save(..., '-v7')"
            ) from error
        except Exception as error:  # scipy reports damage through a dozen unrelated types
            raise PassbyError(f"{path}: not a MAT file, or a damaged one") from error
    if not isinstance(data, np.ndarray) or data.dtype.kind not in "iuf":
        raise PassbyError(f"{path}: not an ACIDS recording: {VARIABLE} is not a matrix of real numbers")
    return data


def _check_shape(path: Path, shapes: dict[str, tuple[int, ...]]) -> None:
    if VARIABLE not in shapes:
        raise PassbyError(f"{path}: not an ACIDS recording: it has no variable {VARIABLE}")
    shape = shapes[VARIABLE]
    if len(shape) != 2 or shape[0] != MICROPHONES:
        raise PassbyError(
            f"{path}: not an ACIDS acoustic recording: {VARIABLE} is {' x '.join(map(str, shape))}, "
            f"not {MICROPHONES} microphones x N samples"
        )
    if shape[1] > MAX_HOURS * 3600 * RATE_HZ:
        raise PassbyError(f"{path}: longer than the limit of {MAX_HOURS} hours for a MAT file")
