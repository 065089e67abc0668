import gc
import io
import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from passby.cli import sensor_options as options

app = typer.Typer()
log = logging.getLogger(__name__)


class Format(StrEnum):
    csv = "csv"
    raven = "raven"
    audacity = "audacity"
    manifest = "manifest"
    geojson = "geojson"


@app.command()
def export(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="State directories, JSON Lines from --json, or - for those on a pipe. Default: this sensor.",
        ),
    ] = None,
    kind: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="What to write.")
    ] = Format.csv,
    output: Annotated[
        str,  # a Path would drop the slash that marks a folder
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            show_default=False,
            help="A file, or a folder that gets the clips too. Default: print it.",
        ),
    ] = "-",
    verdicts: Annotated[
        bool,
        typer.Option("--verdicts", help="Give a sensor's unlabelled passes the model's verdict as label."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")] = False,
    config: options.ConfigFile = None,
    state_dir: options.StatePath = None,
) -> None:
    """Write events as CSV, a Raven table, Audacity labels, a training manifest or GeoJSON."""
    gc.disable()  # events form no cycles, and searching them for some takes a third of the time
    from passby.messaging.messages import Message
    from passby.messaging.tracks import latest_tracks
    from passby.outputs.export.sources import passes_in, read_json_lines, read_state
    from passby.outputs.export.write import choose_passes, render, write_export
    from passby.storage.journal import read_latest
    from passby.storage.state import StateDir

    messages: list[Message] = []
    labelled_only, passes = kind not in (Format.csv, Format.geojson) and not verdicts, []
    if is_own := bool(config or state_dir or not sources):
        from passby.daemon.config import load_config

        sources = [Path(load_config(config, {"state_dir": state_dir}).state_dir), *(sources or [])]
    for at, source in enumerate(sources or []):
        if source.is_dir() or (at == 0 and is_own):
            state = StateDir(source)
            passes += read_state(state, labelled_only=labelled_only)
            messages += (
                read_latest(state.journal, -1) if kind == Format.geojson and state.hub.exists() else []
            )
            continue
        is_pipe = source == Path("-")
        with io.TextIOWrapper(
            sys.stdin.buffer if is_pipe else source.open("rb"), encoding="utf-8-sig"
        ) as file:
            own = read_json_lines(file, name := "standard input" if is_pipe else str(source))
        passes += passes_in(own, name=name, folder=source.parent)
        messages += own
    tracks = latest_tracks(messages)
    passes = choose_passes(passes, kind, verdicts=verdicts)
    if output in ("-", ""):
        sys.stdout.buffer.write(render(passes, kind, tracks=tracks))
    else:
        write_export(passes, kind, output, overwrite=force, tracks=tracks)
        log.info("wrote %d pass(es) to %s", len(passes), output)
