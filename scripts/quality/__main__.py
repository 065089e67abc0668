"""Measures detection, and prints Markdown tables."""

import argparse
from pathlib import Path

from passby.parallel import workers
from scripts.parts import parse_parts
from scripts.quality import ablation, adding, goals

PARTS = {
    "road": goals.on_road,
    "acids": goals.on_acids,
    "road-ablation": ablation.on_road,
    "acids-ablation": ablation.on_acids,
    "adding": adding.on_road,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.quality", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default="../shared/data", help="with road, background and aircraft"
    )
    arguments = parse_parts(parser, PARTS, default="the first two")
    with workers():
        for name in arguments.parts or ["road", "acids"]:
            for table in PARTS[name](arguments.data):
                print("\n".join(table.lines()), flush=True)


if __name__ == "__main__":
    main()
