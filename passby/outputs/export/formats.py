"""Passes as text. Paths are relative to `folder`, where the text will lie, or absolute if that is None."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import msgspec

from passby.audio.recording import open_recording
from passby.errors import PassbyError
from passby.labels import escape_cell
from passby.outputs.export.sources import ExportedPass
from passby.storage.totals import vehicle_type
from passby.training.data.example import Example

MANIFEST_COLUMNS = ("file", "label", "group", "start_s", "end_s", "cpa_s")
EVENT_COLUMNS = ("target", "alerted", "llr", "threshold", "probability", "model", "source", "event_id")
MEASURED_COLUMNS = (
    *(
        "stream_cpa_s",
        "time",
        "vehicle",
        "counted_as",
        "direction",
        "speed_kmh",
        "bearing_deg",
        "heading_deg",
    ),
    *("peak_db", "exposure_db", "calibrated", "clipped", "latitude", "longitude", "is_chosen"),
)
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "Begin File", "File Offset (s)", "Annotation", "Score"),
)
UNKNOWN_RATE_HZ = 8000.0
_ALIKE_IN_JSON = re.compile(r"\w[\w./ -]*", re.ASCII)  # such text needs no escape in either
_encode = msgspec.json.Encoder().encode


def to_csv(passes: Sequence[ExportedPass], folder: Path | None) -> bytearray:
    """A row for each pass. It has a manifest's columns, so filling in `label` makes it training data."""
    header = ("cpa_time", "sensor", "verdict", *MANIFEST_COLUMNS, *EVENT_COLUMNS, *MEASURED_COLUMNS)
    # Less its brackets, a JSON array of numbers and ready-quoted cells is a CSV row, made in a third of the time.
    text = bytearray(_header(header).encode())
    for row in _csv_rows(passes, folder):
        text += _encode(row)[1:-1]
        text += b"\r\n"
    return text


def _csv_rows(passes: Sequence[ExportedPass], folder: Path | None) -> Iterator[Sequence[object]]:
    text, empty = cache(_quoted), ""
    written_path = cache(partial(_written_path, folder=folder))
    for each in passes:
        event, example = each.event, each.example
        yield (
            _time(event.cpa_time) if event.cpa_time else empty,
            text(event.sensor),
            text(each.verdict),
            text(written_path(example.path)) if example else empty,
            text(example.label if example else each.label),
            text(example.group) if example else empty,
            _number(example.start_s) if example else empty,
            _number(example.end_s) if example else empty,
            _number(example.cpa_s) if example else empty,
            event.target,
            event.alerted,
            _number(event.llr),
            _number(event.threshold),
            _number(event.probability),
            text(event.model),
            text(event.source),
            _quoted(event.event_id),
            event.cpa_s,
            _time(event.time),
            event.vehicle,
            text(vehicle_type(event)) if event.vehicle else empty,
            text(event.direction),
            empty if event.speed_kmh is None else event.speed_kmh,
            empty if event.bearing_deg is None else event.bearing_deg,
            empty if event.heading_deg is None else event.heading_deg,
            empty if event.peak_db is None else event.peak_db,
            empty if event.exposure_db is None else event.exposure_db,
            event.calibrated,
            event.clipped,
            *(event.position or (empty, empty)),
            int(example.is_chosen) if example else empty,
        )


def _time(time: datetime) -> msgspec.Raw | str:
    """To the millisecond. Cutting JSON's spelling short takes a third of the time of `isoformat`."""
    if time.microsecond and time.tzinfo is UTC:
        return msgspec.Raw(b'%.24s+00:00"' % _encode(time))
    return time.isoformat("T", "milliseconds")


def _number(number: float | None) -> float | str:
    """To six places, in a third of the time that `round(number, 6)` takes."""
    if number is None:
        return ""
    return round(number * 1e6) / 1e6 if abs(number) < 1e9 else number


def _quoted(text: object) -> msgspec.Raw | str:
    if isinstance(text, str) and _ALIKE_IN_JSON.fullmatch(text):
        return text
    cell = "" if text is None else escape_cell(str(text)).replace('"', '""')
    return msgspec.Raw(f'"{cell}"'.encode(errors="replace"))


def to_manifest(examples: Sequence[Example], folder: Path | None) -> str:
    rows = (
        [*_manifest_row(example, _written_path(example.path, folder)), int(example.is_chosen)]
        for example in examples
    )
    return _header([*MANIFEST_COLUMNS, "is_chosen"]) + to_rows(rows, quote_text=True)


def to_raven(passes: Sequence[ExportedPass], folder: Path | None) -> str:
    """One selection table. With several recordings, times run on through them in order of first mention."""
    rows: list[list[object]] = []
    begins_s = 0.0
    for path, own in by_recording(passes).items():
        duration_s, rate_hz = max(example.end_s or 0.0 for example, _ in own), UNKNOWN_RATE_HZ
        with suppress(PassbyError):
            recording = open_recording(path)
            duration_s, rate_hz = recording.duration_s or duration_s, recording.rate_hz
        for example, each in own:
            start_s, end_s = example.start_s or 0.0, example.end_s or 0.0
            box = (begins_s + start_s, begins_s + end_s, 0.0, rate_hz / 2)
            place = (_written_path(path, folder), path.name, start_s)
            rows.append([len(rows) + 1, "Spectrogram 1", 1, *box, *place, example.label, each.event.llr])
        begins_s += duration_s
    return _header(RAVEN_COLUMNS, "\t") + to_rows(rows, separator="\t")


def to_audacity(examples: Iterable[Example]) -> str:
    """The label track of one recording."""
    return "".join(f"{e.start_s:.6f}\t{e.end_s:.6f}\t{escape_cell(e.label)}\n" for e in examples)


def by_recording(passes: Iterable[ExportedPass]) -> dict[Path, list[tuple[Example, ExportedPass]]]:
    found: dict[Path, list[tuple[Example, ExportedPass]]] = {}
    for each in passes:
        if each.example:
            found.setdefault(each.example.path, []).append((each.example, each))
    return found


def _manifest_row(example: Example, path: str) -> list[str | float | None]:
    return [path, example.label, example.group, example.start_s, example.end_s, example.cpa_s]


def _written_path(path: Path, folder: Path | None) -> str:
    path = path.parent.resolve() / path.name
    return os.path.relpath(path, folder) if folder else str(path)


def to_rows(rows: Iterable[Sequence[object]], *, separator: str = ",", quote_text: bool = False) -> str:
    """Text that a spreadsheet opens safely.

    Spreadsheets may also split at a semicolon or tab, which would start a new cell inside unquoted text.
    """
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC if quote_text else csv.QUOTE_MINIMAL
    )
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _header(names: Sequence[str], separator: str = ",") -> str:
    return f"{separator.join(names)}\r\n"


def _cell(value: object) -> object:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _number(value)
        case str():
            return escape_cell(value)
    return value
