"""Which passes an export holds, and where its files go."""

import codecs
import filecmp
import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from passby.errors import PassbyError
from passby.files import write_atomically
from passby.messaging.messages import Track
from passby.outputs.export.formats import by_recording, to_audacity, to_csv, to_manifest, to_raven
from passby.outputs.export.sources import ExportedPass
from passby.outputs.geojson import to_geojson
from passby.training.data.reading import MANIFEST_NAME

log = logging.getLogger(__name__)

TABLE_NAMES = {
    "csv": "events.csv",
    "manifest": MANIFEST_NAME,
    "raven": "passby.selections.txt",
    "geojson": "events.geojson",
}


def choose_passes(passes: Sequence[ExportedPass], kind: str, *, verdicts: bool = False) -> list[ExportedPass]:
    """Once each. All for CSV and GeoJSON; otherwise those with audio.

    The model's verdict stands in for a missing label. CSV has a column for it, so there it takes `verdicts`.
    """
    passes = list({(each.event.sensor, each.event.event_id): each for each in passes}.values())
    if kind in ("csv", "geojson"):
        return _under_verdicts(passes) if verdicts else passes
    chosen = [each for each in passes if each.example]
    if not chosen:
        raise PassbyError(f"there are no passes {'with a clip ' if passes else ''}to export")
    if len(chosen) < len(passes):
        log.warning("%d pass(es) have no clip, and are left out", len(passes) - len(chosen))
    if missing := [path for path in by_recording(chosen) if not path.exists()]:
        log.warning("%s is not there; %d such recording(s)", missing[0], len(missing))
    return _under_verdicts(chosen)


def render(
    passes: Sequence[ExportedPass], kind: str, folder: Path | None = None, tracks: Sequence[Track] = ()
) -> bytes | bytearray:
    """The export as one text in UTF-8, which will lie in `folder`."""
    if kind == "csv":
        return to_csv(passes, folder)
    if kind == "geojson":
        labels = {each.event.event_id: each.label for each in passes if each.label}
        return msgspec.json.encode(to_geojson([*(each.event for each in passes), *tracks], labels=labels))
    if kind == "raven":
        return to_raven(passes, folder).encode(errors="replace")
    examples = [each.example for each in passes if each.example]
    if kind == "manifest":
        return to_manifest(examples, folder).encode(errors="replace")
    if (count := len(by_recording(passes))) > 1:
        raise PassbyError(
            f"Audacity takes one label file for each of {count} recordings; give --output FOLDER"
        )
    return to_audacity(examples).encode(errors="replace")


def write_export(
    passes: Sequence[ExportedPass],
    kind: str,
    name: str | Path,
    *,
    overwrite: bool = False,
    tracks: Sequence[Track] = (),
) -> None:
    """A name that ends in a suffix is a file, which points at the audio where it lies. Any other is a folder.

    A folder also gets copies of a sensor's clips and, beside Audacity's files, links to other recordings.
    """
    output = Path(name).resolve()
    places: dict[Path, Path] = {}
    clips = set(by_recording(each for each in passes if each.is_clip))
    if output.suffix and not (output.is_dir() or str(name).endswith(os.sep)):
        texts = {output: render(passes, kind, output.parent, tracks)}
    else:
        places = _places(
            [path for path in by_recording(passes) if path in clips or kind == "audacity"], output
        )
        passes = [_moved(each, places) for each in passes]
        if kind == "audacity":
            recordings = by_recording(passes).items()
            texts = {Path(f"{path}.txt"): render([each for _, each in own], kind) for path, own in recordings}
        else:
            texts = {output / TABLE_NAMES[kind]: render(passes, kind, output, tracks)}
    if not overwrite and (taken := next((path for path in texts if path.exists()), None)):
        raise PassbyError(f"{taken} exists; choose another --output, or give --force to overwrite it")
    next(iter(texts)).parent.mkdir(parents=True, exist_ok=True)
    for path, place in places.items():
        if path in clips and not place.exists():  # it may hold people's voices, so it stays private
            with write_atomically(place, mode=0o600) as file:
                file.write(path.read_bytes())
        elif path.exists() and not place.exists():
            place.symlink_to(path)
    for path, text in texts.items():
        with write_atomically(path) as file:  # Excel needs the byte-order mark to read UTF-8
            file.writelines([codecs.BOM_UTF8, text] if kind == "csv" else [text])


def _under_verdicts(passes: Sequence[ExportedPass]) -> list[ExportedPass]:
    if guessed := sum(bool(each.verdict and not each.label) for each in passes):
        log.warning("%d label(s) are the model's own verdicts; check them before you train on them", guessed)
    labels = (each.label or each.verdict for each in passes)
    return [
        replace(each, label=label, example=each.example and replace(each.example, label=label))
        for each, label in zip(passes, labels, strict=True)
    ]


def _places(paths: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A name in `folder` for each recording: its own, unless that is another recording's."""
    places: dict[Path, Path] = {}
    taken = set()
    for path in paths:
        for number in itertools.count(1):
            place = folder / (path.name if number == 1 else f"{number}-{path.name}")
            is_free = not os.path.lexists(place)
            if place not in taken and (
                is_free or (path.exists() and place.exists() and _is_same(path, place))
            ):
                break
        places[path] = place
        taken.add(place)
    return places


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) or filecmp.cmp(path, other, shallow=False)


def _moved(each: ExportedPass, places: dict[Path, Path]) -> ExportedPass:
    if each.example is None or each.example.path not in places:
        return each
    return replace(each, example=replace(each.example, path=places[each.example.path]))
