"""When a recording began, from a recorder's header or from the user. Results are in UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone

from passby.errors import PassbyError

_AUDIOMOTH = re.compile(
    rb"Recorded at (\d\d):(\d\d):(\d\d)(?:\.\d+)? (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_BROADCAST = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")  # the separators are free
_BROADCAST_OFFSET = 320  # after the description, the originator and its reference
_YEARS = range(1900, 3000)


def parse_start_time(text: str) -> datetime:
    """A date and time, year first: `2026-05-01 14:30`, `2026-05-01T14:30:00Z` or `20260501_143000`.

    Without a zone it is this computer's local time. Day-first and month-first dates are refused,
    because one cannot be told from the other.
    """
    iso = re.sub(r"\s*(UTC|GMT|Z)$", "Z", " ".join(text.upper().split()))
    iso = re.sub(
        r"\s*(?:UTC|GMT|\s)\s*([+-])(\d\d?)(:?\d\d)?$", lambda m: f"{m[1]}{m[2]:0>2}{m[3] or ''}", iso
    )
    iso = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", iso)
    iso = re.sub(r"[ T](\d):", r"T0\1:", iso)
    try:
        time = datetime.fromisoformat(iso)
        if time.year in _YEARS:
            return time.astimezone(UTC)
    except ValueError:
        pass
    raise PassbyError(
        f"'{text}' is not a start time; write it year first, as in 2026-05-01T14:30:00 (local time), "
        "and add Z for UTC or an offset such as +02:00"
    )


def audiomoth_time(comment: bytes) -> datetime | None:
    """The time in an AudioMoth's comment, which names its zone."""
    if not (match := _AUDIOMOTH.search(comment)):
        return None
    hour, minute, second, day, month, year = map(int, match.groups()[:6])
    offset = timedelta(hours=int(match[8] or 0), minutes=int(match[9] or 0))
    return _in_utc([year, month, day, hour, minute, second], -offset if match[7] == b"-" else offset)


def broadcast_time(bext: bytes) -> datetime | None:
    """The origination time in a broadcast WAV's `bext` chunk. It has no zone, so it is taken as local."""
    match = _BROADCAST.match(bext, _BROADCAST_OFFSET)
    return _in_utc([int(field) for field in match.groups()], None) if match else None


def _in_utc(fields: list[int], offset: timedelta | None) -> datetime | None:
    """None for what an unset clock writes, such as all zeros."""
    year, month, day, hour, minute, second = fields
    try:
        zone = None if offset is None else timezone(offset)
        time = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None
    return time.astimezone(UTC) if year in _YEARS else None
