"""The long fault run. Prints a JSON line for each part, and stops at the first broken promise."""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from scripts.faults import capture, delivery, machine
from scripts.faults.rig import Json
from scripts.faults.sounds import train_model

PARTS: dict[str, Callable[[Path, Path], Json]] = {
    "full-disk": machine.full_disk,
    "clock-steps": machine.clock_steps,
    "stalled-subscriber": lambda folder, model: delivery.stalled_subscriber(folder),
    "wrong-key": delivery.wrong_key,
    "kills": delivery.kills,
    "audio-faults": capture.audio_faults,
    "month": machine.month,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.faults", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    names = parser.parse_args().parts or list(PARTS)
    for name in set(names) - set(PARTS):
        parser.error(f"unknown part: {name}")
    with tempfile.TemporaryDirectory(prefix="passby-faults-") as scratch:
        model = train_model(Path(scratch))
        for name in names:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            print(json.dumps({"part": name} | PARTS[name](folder, model)), flush=True)


main()
