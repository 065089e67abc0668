"""Times passby beside its baselines, and prints one Markdown table."""

import argparse
import compileall
import tempfile
from pathlib import Path

import passby
from scripts.benchmarks import commands, live, offline, replays
from scripts.benchmarks.inputs import Inputs
from scripts.parts import parse_parts

PARTS = {
    "replay": replays.road_replay,
    "cores": replays.two_cores,
    "paper": replays.paper_replay,
    "start-up": replays.start_up,
    "live": live.costs,
    "latency": live.latency,
    "train": offline.road_training,
    "evaluate": offline.evaluation,
    "records": offline.records,
    "commands": commands.tenfold,
    "grid-search": offline.grid_search,
    "scale": offline.scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data", help="the real recordings")
    parser.add_argument(
        "--keep", type=Path, help="a folder in which inputs and models are kept for next time"
    )
    parser.add_argument("--minutes", type=int, default=60, help="of the busy road")
    parser.add_argument("--laps", type=int, default=12, help="of that road in the long file and on the card")
    parser.add_argument(
        "--live-s", type=float, default=120, help="for which `live` listens to each microphone"
    )
    arguments = parse_parts(parser, PARTS, default="all")
    compileall.compile_dir(passby.__path__[0], quiet=1)  # as installing it does
    with tempfile.TemporaryDirectory(prefix="passby-speed-") as scratch:
        kept = arguments.keep or Path(scratch)
        kept.mkdir(exist_ok=True)
        inputs = Inputs(
            arguments.data, kept.resolve(), Path(scratch), arguments.minutes, arguments.laps, arguments.live_s
        )
        print("| Work | passby | Baseline | Ratio |\n|---|---|---|---|")
        for name in arguments.parts or PARTS:
            for row in PARTS[name](inputs):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
