"""One labelled pass, and the rule that keeps related passes on one side of every split."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from passby.audio import acids
from passby.errors import PassbyError

log = logging.getLogger(__name__)

NO_GROUP = ""  # from a reader: the data does not say


@dataclass(frozen=True)
class Example:
    """A recording, or its part from `start_s` to `end_s`. Times count from the start of the file."""

    path: Path
    label: str
    group: str
    fold: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    cpa_s: float | None = None


def settle_groups(examples: Sequence[Example]) -> list[Example]:
    """Give every example a group, such that no file lies in two groups and no group in two folds.

    A file is the same file under any of its names. An example that is listed twice is kept once.
    """
    identities = {path: _identity(path) for path in {example.path for example in examples}}
    first_names: dict[tuple[int, int], Path] = {}
    examples = [replace(e, path=first_names.setdefault(identities[e.path], e.path)) for e in examples]
    groups = _join_groups(examples)
    folds: dict[str, str] = {}
    for example in examples:
        group = groups[example.path]
        if example.fold is not None and folds.setdefault(group, example.fold) != example.fold:
            raise PassbyError(
                f"group '{group}' is in folds {folds[group]} and {example.fold} (see {example.path}); "
                "a group, and so a file, belongs to one fold"
            )
    return [replace(e, group=groups[e.path], fold=folds.get(groups[e.path])) for e in _once_each(examples)]


def _identity(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise PassbyError(f"{path}: {error.strerror}") from error
    return status.st_dev, status.st_ino


def _join_groups(examples: Sequence[Example]) -> dict[Path, str]:
    """Each file's group. Named groups that share a file become one, under the first name."""
    joined: dict[str, str] = {}

    def root(group: str) -> str:
        while group in joined:
            joined[group] = group = joined.get(joined[group], joined[group])
        return group

    named: dict[Path, str] = {}
    for example in examples:
        if example.group != NO_GROUP:
            first, other = root(named.setdefault(example.path, example.group)), root(example.group)
            if first != other:
                if not joined:
                    log.warning(
                        "%s is in groups '%s' and '%s'; they count as one", example.path, first, other
                    )
                joined[other] = first
    return {e.path: root(named.get(e.path) or _own_group(e.path)) for e in examples}


def _own_group(path: Path) -> str:
    parts = acids.parse_name(path)
    return parts.group if parts else str(path)


def _once_each(examples: Sequence[Example]) -> list[Example]:
    kept: dict[tuple[Path, float, float | None], Example] = {}
    for example in examples:
        first = kept.setdefault((example.path, example.start_s or 0.0, example.end_s), example)
        if first.label != example.label:
            part = f" from {example.start_s:g} s" if example.start_s else ""
            raise PassbyError(f"{example.path}{part} is labelled both '{first.label}' and '{example.label}'")
    if len(kept) < len(examples):
        log.warning("%d example(s) were listed again, and count once", len(examples) - len(kept))
    return list(kept.values())
