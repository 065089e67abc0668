"""A subscriber's reasoning about one sensor: what is new, what is missing, what must wait. It has no sockets.

Methods that yield a message note it as delivered just before, so the cursor is exact whenever it is saved.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from passby.messaging.catch_up import Lineage, Reply, Request
from passby.messaging.cursors import EpochCursor, SensorCursor, TopicCursor
from passby.messaging.messages import MAX_DRIFT, Health, Numbered, now

log = logging.getLogger(__name__)

HOLD_S = 10.0  # a message waits this long for missed earlier ones, and then goes first
LATE_S = 5.0
MAX_HELD = 10_000
MAX_EPOCHS = 64  # more than a sensor lists, or we would fetch again what we had forgotten


class _Held(NamedTuple):
    message: Numbered
    since_s: float


class Follower:
    """Times are monotonic. With an empty cursor it starts at `started_s`, or `from_start` of the journal."""

    def __init__(
        self,
        name: str,
        cursor: SensorCursor,
        topics: Sequence[str],
        *,
        started_s: float,
        from_start: bool = False,
    ) -> None:
        self.cursor = cursor
        self.lost = 0  # messages known to be gone for good
        self._name, self._topics, self._started_s, self._from_start = name, topics, started_s, from_start
        self._held: dict[tuple[str, str], _Held] = {}
        self._health: Health | None = None
        self._wants_lineage = True
        self._asking_since_s = math.inf
        self._skew_s = math.inf  # our clock minus the sensor's, going by its quickest health message

    def on_health(self, health: Health, now_s: float) -> None:
        last, self._health = self._health, health
        if last is None or (last.run, last.clock_steps) != (health.run, health.clock_steps):
            self._skew_s = math.inf
        self._skew_s = min(now_s - health.time.timestamp(), self._skew_s + MAX_DRIFT * health.interval_s)
        known = self.cursor.epochs.get(health.epoch)
        if known and self.cursor.catch_up and "withdrawal" in self._topics and "withdrawal" in health.seq:
            # Alerts were followed before their withdrawals were, and one that we fetch may have been withdrawn.
            known.cursors.setdefault("withdrawal", TopicCursor(0, 0))
        self.cursor.catch_up = health.catch_up
        younger = health.uptime_s < now_s - self._started_s  # so its whole run falls within our watch
        epoch = self._enter(health, health.start_seq if younger else health.seq)
        for topic, cursor in self._cursors(epoch).items():
            cursor.start = health.start_seq.get(topic, 0)
            if not epoch.verified:
                cursor.rewind(cursor.start)
            self._hear_of(epoch, topic, health.seq.get(topic, 0))
            if epoch.verified:
                cursor.settle(health.durable_seq.get(topic, 0))
        if not health.catch_up:
            for each in self.cursor.epochs.values():
                self._verify_without_lineage(each, {})

    def on_live(self, message: Numbered, now_s: float, *, since_s: float) -> Iterator[Numbered]:
        """`since_s` is the earliest time at which it can have reached our queue."""
        epoch = self._enter(message, {message.topic: message.seq - 1})
        cursor = epoch.cursors[message.topic]
        if not epoch.verified:
            cursor.rewind(message.seq - 1)
        if not cursor.is_new(message.seq, message.event_id):
            return
        self._hear_of(epoch, message.topic, message.seq - 1)
        cursor.announced = max(cursor.announced, message.seq)
        if message.via is None:  # the link may have held it up
            since_s = min(since_s, message.time.timestamp() + self._skew_s)
        self._held.setdefault((message.topic, message.event_id), _Held(message, since_s))
        yield from self.release(now_s)

    def request(self, now_s: float) -> Request | None:
        """What to ask the sensor, if anything: older epochs first."""
        name = self._first_behind()
        self._asking_since_s = math.inf if name is None else min(self._asking_since_s, now_s)
        if name is None and self._wants_lineage and self.cursor.catch_up and self._topics:
            name = self.cursor.epoch  # to know this history again after a restore; nothing waits for it
        if name is None:
            return None
        epoch = self.cursor.epochs[name]
        cursors = self._cursors(epoch).items()
        return Request(
            epoch=name,
            after={topic: cursor.settled for topic, cursor in cursors},
            run=epoch.run,
            seen={topic: cursor.seen for topic, cursor in cursors},
            lineage=self._wants_lineage or not epoch.verified or epoch.run != self.cursor.run,
        )

    def on_reply(self, reply: Reply, now_s: float) -> Iterator[Numbered]:
        epoch = self.cursor.epochs.get(reply.epoch)
        if epoch is None or reply.run != self.cursor.run:
            return  # only live messages come in order, so only they say which run is the latest
        epoch.enter(reply.run)
        cursors = self._cursors(epoch)
        if reply.lineage is not None:
            self._verify(reply.epoch, reply.lineage)
        elif not epoch.verified and (
            reply.offers_lineage or not self._health or self._health.run != reply.run
        ):
            return  # we cannot yet tell what its numbers mean
        if reply.epoch == self.cursor.epoch and (reply.lineage is not None or not reply.offers_lineage):
            self._wants_lineage = False
        self._asking_since_s = math.inf
        if self._first_behind() not in (None, reply.epoch) or any(
            reply.after.get(topic, math.inf) > cursor.seen for topic, cursor in cursors.items()
        ):
            # Something is to be fetched before this page. If it has nothing new, it answers a repeated request,
            # and asking for it again would keep two epochs waiting for each other.
            epoch.behind |= any(reply.through.get(t, math.inf) > cursor.seen for t, cursor in cursors.items())
            return
        yield from self._read_page(reply, now_s)
        if not reply.more and not epoch.verified:
            self._verify_without_lineage(epoch, reply.through)
        for topic, cursor in cursors.items():
            if epoch.verified:
                cursor.settle(reply.durable_seq.get(topic, 0))
        reached = {topic: cursor.seen for topic, cursor in cursors.items()}
        for message, _ in self._held.values():  # issued after the page was made
            if (message.epoch, message.run) == (reply.epoch, reply.run) and message.topic in reached:
                reached[message.topic] += message.seq == reached[message.topic] + 1
        epoch.behind = reply.more or any(
            cursor.announced > reached[topic] for topic, cursor in cursors.items()
        )
        yield from self.release(now_s)

    def release(self, now_s: float) -> Iterator[Numbered]:
        """The held messages, once nothing is missing before them or the sensor has not answered in time."""
        while self._held:
            if self._first_behind() is not None:
                self._asking_since_s = min(self._asking_since_s, now_s)
                if now_s - self._asking_since_s < HOLD_S and len(self._held) < MAX_HELD:
                    return
            yield self._deliver_held(next(iter(self._held)), now_s)

    def _read_page(self, reply: Reply, now_s: float) -> Iterator[Numbered]:
        cursors = self._cursors(self.cursor.epochs[reply.epoch])
        for message in reply.messages:
            if (cursor := cursors.get(message.topic)) is not None:
                yield from self._skip(reply.epoch, message.topic, message.seq - 1, now_s)
                held = self._held.pop((message.topic, message.event_id), None)
                cursor.seen = max(cursor.seen, message.seq)
                if held is not None or cursor.is_new(message.seq, message.event_id):
                    yield self._deliver(message, late=held is None or _is_late(held, now_s))
        for topic in cursors:
            yield from self._skip(reply.epoch, topic, reply.through.get(topic, 0), now_s)

    def _verify(self, name: str, lineage: Lineage) -> None:
        """Find where the sensor's history parts from ours, and count what it no longer has."""
        self._add_missed_epochs(lineage.epochs)
        epoch = self.cursor.epochs[name]
        for topic, cursor in self._cursors(epoch).items():
            last = lineage.epochs.get(name, {}).get(topic, 0)
            starts = dict(lineage.runs.get(topic, []))
            ends = dict(zip(starts, [*list(starts.values())[1:], last], strict=False))
            if not epoch.verified:
                first = min(starts.values(), default=last)
                shared = [end for run, end in ends.items() if run in cursor.reached]
                fork = max(shared, default=starts.get(epoch.run, last) if cursor.ancestors is None else first)
                cursor.resume(ends, first)
                for run, unread in list(cursor.unread.items()):
                    own_fork = fork if unread.start is None else min(fork, unread.start)
                    self._write_off(cursor, topic, run, ends.get(run, own_fork))
            cursor.announced = max(cursor.announced, last)
            cursor.follow({run: end for run, end in ends.items() if run != epoch.run})
        epoch.verified = True

    def _verify_without_lineage(self, epoch: EpochCursor, through: Mapping[str, int]) -> None:
        """For a replay, or a sensor of release 0.1: the rewind to the start of its run is all that we have."""
        health = self._health
        is_present = health is not None and epoch is self.cursor.epochs.get(health.epoch)
        kept = health.start_seq if health and is_present and health.catch_up else through
        for topic, cursor in self._cursors(epoch).items():
            for run in list(cursor.unread):
                self._write_off(cursor, topic, run, kept.get(topic, 0))
        epoch.verified = True

    def _add_missed_epochs(self, listed: Mapping[str, Mapping[str, int]]) -> None:
        """Epochs that we never heard: wanted whole, unless they were over before we first listened."""
        epochs = self.cursor.epochs
        is_wanted = any(c.ancestors is not None for epoch in epochs.values() for c in epoch.cursors.values())
        is_wanted |= next(iter(epochs.values())).from_start
        present = epochs.popitem()
        for name, last in listed.items():
            if name == present[0]:
                is_wanted = True
            elif name in epochs:  # a restore can bring back more of it than we had
                is_wanted, known = True, self._cursors(epochs[name]).items()
                epochs[name].behind |= any(last.get(topic, 0) > cursor.seen for topic, cursor in known)
            else:
                starts = {topic: 0 if is_wanted else last[topic] for topic in self._topics if topic in last}
                cursors = {topic: TopicCursor(seq, seq) for topic, seq in starts.items()}
                epochs[name] = EpochCursor(
                    present[1].run, behind=is_wanted, from_start=is_wanted, cursors=cursors
                )
        epochs[present[0]] = present[1]

    def _enter(self, message: Numbered | Health, start: Mapping[str, int]) -> EpochCursor:
        """The message's epoch. Only the first that we meet begins at `start`; the others at 0."""
        epochs, last = self.cursor.epochs, self.cursor.epoch
        if last not in (None, message.epoch):
            log.info("%s: its messages are numbered afresh, in epoch %s", self._name, message.epoch)
            epochs[str(last)].enter("")  # its last run is over
            self._wants_lineage = True
        new = EpochCursor(from_start=self._from_start or last is not None)
        epoch = epochs[message.epoch] = epochs.pop(message.epoch, new)
        while len(epochs) > MAX_EPOCHS:
            del epochs[next(iter(epochs))]
        epoch.enter(message.run)
        for topic in self._topics:
            if topic in start and topic not in epoch.cursors:
                # What is not durable yet could have its number used again.
                durable = message.durable_seq if isinstance(message, Health) else start
                seq = 0 if epoch.from_start else start[topic]
                epoch.cursors[topic] = TopicCursor(min(seq, durable.get(topic, 0)), seq)
        return epoch

    def _first_behind(self) -> str | None:
        epochs = self.cursor.epochs.items() if self.cursor.catch_up else ()
        return next((name for name, epoch in epochs if epoch.behind or not epoch.verified), None)

    def _cursors(self, epoch: EpochCursor) -> dict[str, TopicCursor]:
        """Those of our topics that the sensor has. There may be others, from a start with other options."""
        offered = epoch.cursors if self._health is None else self._health.seq
        return {t: cursor for t, cursor in epoch.cursors.items() if t in self._topics and t in offered}

    def _hear_of(self, epoch: EpochCursor, topic: str, seq: int) -> None:
        cursor = epoch.cursors[topic]
        cursor.announced = max(cursor.announced, seq)
        if seq > cursor.seen:
            if self.cursor.catch_up or self._health is None:
                epoch.behind = True
            else:
                self._lose(epoch, topic, seq)

    def _skip(self, epoch: str, topic: str, through: int, now_s: float) -> Iterator[Numbered]:
        """Move past numbers that the sensor no longer has, delivering those that we hold."""
        cursor = self.cursor.epochs[epoch].cursors[topic]
        if through > cursor.seen:
            for key, (message, _) in list(self._held.items()):
                if message.epoch == epoch and message.topic == topic and message.seq <= through:
                    yield self._deliver_held(key, now_s)
            self._lose(self.cursor.epochs[epoch], topic, through)

    def _lose(self, epoch: EpochCursor, topic: str, through: int) -> None:
        cursor = epoch.cursors[topic]
        early = {seq for seq in cursor.delivered(epoch.run) if cursor.seen < seq <= through}
        self._count_lost(topic, through - cursor.seen - len(early))
        cursor.seen = max(cursor.seen, through)

    def _write_off(self, cursor: TopicCursor, topic: str, run: str, kept: int) -> None:
        held = [m.seq for m, _ in self._held.values() if (m.topic, m.run) == (topic, run)]
        self._count_lost(topic, cursor.write_off(run, kept, held))

    def _count_lost(self, topic: str, count: int) -> None:
        if count > 0:
            self.lost += count
            log.warning("%s: missed %d %s message(s), which it cannot send again", self._name, count, topic)

    def _deliver_held(self, key: tuple[str, str], now_s: float) -> Numbered:
        held = self._held.pop(key)
        message, epoch = held.message, self.cursor.epochs.get(held.message.epoch)
        if epoch is not None and (cursor := epoch.cursors.get(message.topic)) is not None:
            if message.run in cursor.unread:
                cursor.unread[message.run].delivered.append(message.seq)
            elif message.run == epoch.run and message.seq == cursor.seen + 1:
                cursor.seen = message.seq
        return self._deliver(message, late=_is_late(held, now_s))

    def _deliver(self, message: Numbered, *, late: bool) -> Numbered:
        epoch = self.cursor.epochs.get(message.epoch)
        if epoch is not None and (cursor := epoch.cursors.get(message.topic)) is not None:
            cursor.note(message.seq, message.event_id, message.run)
            if message.durable and epoch.verified and message.seq == cursor.seen:
                cursor.settle(message.seq)
        return msgspec.structs.replace(message, late=late or message.late)


def _is_late(held: _Held, now_s: float) -> bool:
    # Our own clock must agree, as the sensor's may be far off.
    return now_s - held.since_s > LATE_S and abs((now() - held.message.time).total_seconds()) > LATE_S
