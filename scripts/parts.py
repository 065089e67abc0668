"""The command line of a script that runs any of its named parts."""

import argparse
from collections.abc import Collection


def parse_parts(
    parser: argparse.ArgumentParser, names: Collection[str], *, default: str
) -> argparse.Namespace:
    """The arguments, with the chosen names as `parts`. `default` tells the user what choosing none does."""
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(names)}; by default, {default}")
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(names):
        parser.error(f"unknown part: {name}")
    return arguments
