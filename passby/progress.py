"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]  # what is being done, how much is done, how much there is


def no_progress(task: str, done: float, total: float) -> None:
    """The default `Progress`: nobody is watching."""
