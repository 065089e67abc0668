"""Numbered messages in SQLite. In write-ahead mode, readers in other processes never hold up the writer."""

import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from passby.errors import PassbyError
from passby.messaging.catch_up import Lineage
from passby.messaging.messages import Event, Numbered, decode_numbered, encode, new_token, now
from passby.storage.salvage import readable_messages

log = logging.getLogger(__name__)

VERSION, MAX_VERSION = 1, 100
BUSY_TIMEOUT_S = 0.5
LISTED_EPOCHS, LISTED_RUNS = 16, 100

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, epoch TEXT NOT NULL, topic TEXT NOT NULL, seq INTEGER NOT NULL,
    event_id TEXT NOT NULL, time_s REAL NOT NULL, body TEXT NOT NULL, UNIQUE (epoch, topic, seq)
);
CREATE INDEX by_event ON messages (event_id);
-- Kept apart from the messages, of which old ones are dropped.
CREATE TABLE counters (epoch TEXT, topic TEXT, seq INTEGER NOT NULL, PRIMARY KEY (epoch, topic));
CREATE TABLE current (epoch TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""
_COUNT = "INSERT INTO counters VALUES (?, ?, ?) ON CONFLICT (epoch, topic) DO UPDATE SET seq = max(seq, excluded.seq)"
# Release 0.1 neither has this table nor minds it.
_RUNS = """
CREATE TABLE IF NOT EXISTS runs (epoch TEXT, topic TEXT, run TEXT, after INTEGER, UNIQUE (epoch, topic, run))
"""


def is_corruption(error: Exception) -> bool:
    """Whether an error from the journal means that the file is damaged."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, UnicodeError)


def rebuild(path: Path) -> tuple[Path, int]:
    """Replace a damaged journal, which must be closed, by one with what can be read of it and a new epoch.

    Returns the damaged file's new name, and how many messages were saved.
    """
    messages, fresh = readable_messages(path), path.with_suffix(".rebuilt")
    _move(fresh, None)
    with closing(Journal(fresh)) as new:
        new.append(messages, keep=len(messages))
        new.take_numbering_from(path)
    aside = path.with_name(f"{path.stem}.corrupt-{now():%Y%m%dT%H%M%S}-{new_token()[:4]}{path.suffix}")
    _move(path, aside)
    _move(fresh, path)
    return aside, len(messages)


def _move(path: Path, target: Path | None) -> None:
    """Rename or delete a journal with its write-ahead log."""
    for suffix in ("-wal", "-shm", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.unlink() if target is None else part.rename(f"{target}{suffix}")


class Journal:
    """The daemon's connection. Methods raise `sqlite3.Error` or `OSError`; `Store` deals with those."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            path.touch(mode=0o600)  # SQLite gives its other files the same mode
        self._file = path.stat()
        self._db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, check_same_thread=False)
        try:
            is_new = _version(self._db, path) == 0
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")  # a commit must survive a power cut
            self._db.execute("PRAGMA cache_size = -256")  # KiB
            self._db.execute("PRAGMA wal_autocheckpoint = 200")  # pages
            self._db.execute("PRAGMA journal_size_limit = 1000000")
            if is_new:
                self._db.executescript(f"{_TABLES} INSERT INTO current VALUES ('{new_token()}'); COMMIT;")
            self._db.execute(_RUNS)
            self.epoch: str = self._db.execute("SELECT epoch FROM current").fetchone()[0]
        except BaseException:
            self._db.close()
            raise

    def latest_seq(self) -> dict[str, int]:
        """By topic, in the current epoch."""
        rows = self._db.execute("SELECT topic, seq FROM counters WHERE epoch = ?", [self.epoch])
        return dict(rows)

    def start_epoch(self, epoch: str) -> None:
        with self._db:
            self._db.execute("UPDATE current SET epoch = ?", [epoch])
        self.epoch = epoch

    def start_run(self, run: str, start_seq: Mapping[str, int]) -> None:
        """Note where a run begins. Old ones that issued nothing are dropped, as a crash loop makes many."""
        with self._db:
            rows = [(self.epoch, topic, run, seq) for topic, seq in start_seq.items()]
            self._db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", rows)
            self._db.execute(
                "DELETE FROM runs WHERE rowid < (SELECT max(rowid) FROM runs) - ?"
                " AND rowid NOT IN (SELECT max(rowid) FROM runs GROUP BY epoch, topic, after)",
                [LISTED_RUNS],
            )

    def append(self, messages: Sequence[Numbered], *, keep: int) -> None:
        """Commit the messages, and drop all but the latest `keep`."""
        with self._db:
            for message in messages:
                key = (message.epoch, message.topic, message.seq)
                body = encode(msgspec.structs.replace(message, durable=True)).decode()
                row = (*key, message.event_id, message.time.timestamp(), body)
                self._db.execute("INSERT OR IGNORE INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
                self._db.execute(_COUNT, key)
                run = (message.epoch, message.topic, message.run, message.seq - 1)
                self._db.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", run)
            self._db.execute("DELETE FROM messages WHERE id <= (SELECT max(id) FROM messages) - ?", [keep])

    def take_numbering_from(self, damaged: Path) -> None:
        """Its counters and runs, as far as they can be read, tell subscribers of messages that are gone."""
        sane = "typeof(epoch) = 'text' AND typeof(topic) = 'text' AND {} BETWEEN 0 AND 1e9"
        with suppress(sqlite3.Error, UnicodeError), self._db:
            self._db.executemany(
                _COUNT, _select(damaged, f"SELECT * FROM counters WHERE {sane.format('seq')}")
            )
        with suppress(sqlite3.Error, UnicodeError), self._db:
            rows = _select(
                damaged, f"SELECT * FROM runs WHERE typeof(run) = 'text' AND {sane.format('after')}"
            )
            if rows:
                self._db.execute("DELETE FROM runs")
                self._db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", rows)

    def is_in_place(self) -> bool:
        """False once the file is deleted or replaced, when writes would succeed but go nowhere."""
        return self._path.exists() and os.path.samestat(self._file, self._path.stat())

    def close(self) -> None:
        self._db.close()


def is_intact(path: Path) -> bool:
    """Whether SQLite finds the whole file sound. A journal that does not exist yet is sound."""
    try:
        return _select(path, "PRAGMA integrity_check(1)") in ([], [("ok",)])
    except (sqlite3.Error, UnicodeError) as error:
        if is_corruption(error) or getattr(error, "sqlite_errorcode", None) in (None, sqlite3.SQLITE_ERROR):
            return False  # the last two: a damaged header or schema
        raise


def messages_after(path: Path, epoch: str, after: Mapping[str, int], *, limit: int) -> list[Numbered]:
    """The first `limit` readable messages beyond `after[topic]` in each topic named, in the order of issue."""
    one = "SELECT * FROM messages WHERE epoch = ? AND topic = ? AND seq > ? ORDER BY seq LIMIT ?"
    each = " UNION ALL ".join([f"SELECT * FROM ({one})"] * len(after))
    query = f"SELECT topic, seq, CAST(body AS BLOB) FROM ({each}) ORDER BY id LIMIT ?"
    messages: list[Numbered] = []
    while after and len(messages) < limit:
        values = [value for topic, seq in after.items() for value in (epoch, topic, seq, limit)]
        rows = _select(path, query, [*values, limit])
        messages += _readable(path, (body for _, _, body in rows))
        after = {**after, **{topic: seq for topic, seq, _ in rows}} if len(rows) == limit else {}
    return messages[:limit]


def read_lineage(path: Path, epoch: str) -> Lineage:
    epochs: dict[str, dict[str, int]] = {}
    for name, topic, seq in _select(path, "SELECT epoch, topic, seq FROM counters ORDER BY rowid"):
        epochs.setdefault(name, {})[topic] = seq
    query = (
        "SELECT run, after FROM runs WHERE epoch = ? AND topic = ? ORDER BY after DESC, rowid DESC LIMIT ?"
    )
    runs = {topic: _select(path, query, [epoch, topic, LISTED_RUNS])[::-1] for topic in epochs.get(epoch, {})}
    listed = {*list(epochs)[-LISTED_EPOCHS:], epoch}
    return Lineage({name: last for name, last in epochs.items() if name in listed}, runs)


def read_latest(path: Path, limit: int) -> list[Numbered]:
    """The last `limit` messages of every topic, in the order of issue."""
    rows = _select(path, "SELECT CAST(body AS BLOB) FROM messages ORDER BY id DESC LIMIT ?", [limit])
    return list(_readable(path, (body for (body,) in reversed(rows))))


def read_events(
    path: Path,
    *,
    target: bool | None = None,
    alerted: bool | None = None,
    label: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    event_id: str | None = None,
    before_id: str | None = None,
    limit: int | None = None,
) -> list[Event]:
    """The events in the journal at `path` that meet every filter given, newest first. For any process.

    `since` and `until` bound the time of issue. `before_id`, the last event of one page, gives the next page.
    """
    filters = {
        "iif(json_valid(body), json_extract(body, '$.target'), NULL) = ?": target,
        "iif(json_valid(body), json_extract(body, '$.alerted'), NULL) = ?": alerted,
        "iif(json_valid(body), json_extract(body, '$.label'), NULL) = ?": label,
        "time_s >= ?": since and since.timestamp(),
        "time_s < ?": until and until.timestamp(),
        "event_id = ?": event_id,
        "id < (SELECT max(id) FROM messages WHERE event_id = ? AND +topic = 'event')": before_id,
    }
    given = {clause: value for clause, value in filters.items() if value is not None}
    where = " AND ".join(["topic = 'event'", *given])
    query = f"SELECT CAST(body AS BLOB) FROM messages WHERE {where} ORDER BY id DESC LIMIT ?"
    try:
        rows = _rows(path, query, [*given.values(), -1 if limit is None else limit])
        return [event for event in _readable(path, (body for (body,) in rows)) if isinstance(event, Event)]
    except sqlite3.Error as error:
        raise PassbyError(f"{path}: cannot read the journal: {error}") from error


def _readable(path: Path, bodies: Iterable[bytes]) -> Iterator[Numbered]:
    """SQLite keeps no checksum, so a row can be damaged in a file that it finds sound."""
    for body in bodies:
        try:
            yield decode_numbered(body)
        except (msgspec.DecodeError, UnicodeError, TypeError):
            log.warning("%s: leaving out a damaged message", path)


def _select(path: Path, query: str, values: Sequence[object] = ()) -> list[Any]:
    return list(_rows(path, query, values))


def _rows(path: Path, query: str, values: Sequence[object]) -> Iterator[Any]:
    """A connection for each query: no reader pins the log, or a file that was set aside."""
    if path.exists():
        uri = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT_S)) as db:
            yield from db.execute(query, values) if _version(db, path) else ()


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= MAX_VERSION:
        raise sqlite3.DatabaseError("the journal's header is damaged")
    if version > VERSION:
        raise PassbyError(f"{path}: a journal of version {version} needs a later release of passby")
    return version
