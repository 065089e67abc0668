"""The look that all pictures share."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import matplotlib.style
from matplotlib.figure import Figure

INK, MUTED, FAINT = "#24303a", "#6b7882", "#dfe4e8"
TARGET, CLUTTER, ACCENT = "#c8553d", "#3d7ea6", "#e09f3e"
SERIES = ("#c8553d", "#3d7ea6", "#4f9d69", "#8d6cab", "#e09f3e", "#2a9d9f", "#a5668b", "#7a8450")
DPI = 130

_STYLE = {
    "text.parse_math": False,  # labels and file names may hold dollar signs
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.5,
}
_LOCK = threading.RLock()  # matplotlib's style and font cache belong to the whole process


@contextmanager
def picture(destination: Path | BinaryIO, *, width_in: float, height_in: float) -> Iterator[Figure]:
    """A figure to draw on, which is then written as PNG. Safe in threads, and leaves no state behind."""
    with _LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such a letter is drawn as a box
        figure = Figure(figsize=(width_in, height_in), dpi=DPI, layout="constrained")
        yield figure
        figure.savefig(destination, format="png")


def shorten(text: str, limit: int = 40) -> str:
    """One line of a user's text that cannot crowd out the picture."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
