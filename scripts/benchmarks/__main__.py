"""Times passby beside its baselines, and prints Markdown tables."""

import argparse
import tempfile
from pathlib import Path

from passby.training.evaluation.tables import Table
from scripts.benchmarks import parts
from scripts.benchmarks.inputs import Inputs
from scripts.parts import parse_parts

PARTS = {
    "road": parts.road_replay,
    "paper": parts.paper_replay,
    "start-up": parts.start_up,
    "live": parts.live,
    "scale": parts.scale,
    "training": parts.training,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data", help="with road and background")
    arguments = parse_parts(parser, PARTS, default="all")
    with tempfile.TemporaryDirectory(prefix="passby-speed-") as scratch:
        inputs = Inputs(arguments.data, Path(scratch))
        for name in arguments.parts or PARTS:
            table = Table(name, ["Work", "passby", "Baseline", "Ratio"], list(PARTS[name](inputs)))
            print("\n".join(table.lines()), flush=True)


if __name__ == "__main__":
    main()
