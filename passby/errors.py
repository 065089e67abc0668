"""The one error that users are meant to see."""

import importlib.util


class PassbyError(Exception):
    """Bad input or set-up. The message is one line that names the cause and, where known, the remedy."""


def require_extra(module: str, extra: str) -> None:
    """Stop with the install command when an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        raise PassbyError(f"this needs {module}: in the passby checkout, run pip install '.[{extra}]'")
