"""What a sensor says: the three messages, how a finding becomes one, and how one reads to a person."""

import secrets
import socket
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec

if TYPE_CHECKING:
    from passby.daemon.detector import Finding

SCHEMA = 1
NUMBERED_TOPICS = ("alert", "event")
TOPICS = (*NUMBERED_TOPICS, "health")

Seq = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Token = Annotated[str, msgspec.Meta(max_length=128)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Header(msgspec.Struct, frozen=True, kw_only=True, tag_field="topic"):
    topic: ClassVar[str]

    schema: int = SCHEMA
    sensor: str
    time: Time  # when the message was issued
    offset_s: float  # the last sample that the decision needed
    source: str
    model: str | None = None
    epoch: Token
    run: Token = ""  # new at each start of the process


class Detection(_Header, frozen=True, kw_only=True):
    """What alerts and events share. The verdict's fields are None when no model judged the pass."""

    seq: Seq
    event_id: Token
    llr: float | None = None
    threshold: float | None = None
    label: str | None = None
    scores: dict[str, float] | None = None
    probability: float | None = None
    prior: float | None = None
    durable: bool = False  # in the journal before it was published
    late: bool = False  # set by the subscriber


class Alert(Detection, frozen=True, kw_only=True, tag="alert"):
    """The evidence so far says that the open event is a target."""

    topic: ClassVar[str] = "alert"


class Event(Detection, frozen=True, kw_only=True, tag="event"):
    """A closed event and its final verdict."""

    topic: ClassVar[str] = "event"

    target: bool
    alerted: bool
    start_s: float
    cpa_s: float
    end_s: float
    cpa_time: Time | None = None


class Health(_Header, frozen=True, kw_only=True, tag="health"):
    """The sensor's state. `status` is "ok", or the name of the gravest of `faults`."""

    topic: ClassVar[str] = "health"

    status: str
    faults: dict[str, str] = {}  # name: explanation
    level_dbfs: float | None = None
    gaps: int = 0
    lost_s: float = 0.0
    lag_s: float = 0.0
    clock_steps: int = 0
    clock_step_s: float = 0.0  # the latest
    uptime_s: float = 0.0
    interval_s: float = 5.0  # the next health message comes within this time
    seq: dict[str, Seq] = {}  # by topic: the latest issued
    durable_seq: dict[str, Seq] = {}  # the latest in the journal
    start_seq: dict[str, Seq] = {}  # the latest before this run
    catch_up: bool = False  # whether missed messages can be fetched


Message = Alert | Event | Health

encode = msgspec.json.encode
decode = msgspec.json.Decoder[Message](Message).decode


def frames(message: Message) -> list[bytes]:
    """The two ZeroMQ frames of a message."""
    return [message.topic.encode(), encode(message)]


def new_token() -> str:
    """A random name for an epoch, a run or a stream."""
    return secrets.token_hex(6)


def now() -> datetime:
    """The wall clock, in UTC."""
    return datetime.fromtimestamp(time.time(), UTC)


@dataclass
class Sender:
    """Who numbers the messages. `Sender()` suits a command that keeps no journal."""

    sensor: str = field(default_factory=socket.gethostname)
    epoch: str = field(default_factory=new_token)
    seq: dict[str, int] = field(default_factory=lambda: dict.fromkeys(NUMBERED_TOPICS, 0))
    run: str = field(default_factory=new_token)

    def header(self, *, source: str, offset_s: float, model: str | None) -> dict[str, Any]:
        """The fields that every message has."""
        return {
            "sensor": self.sensor,
            "time": now(),
            "offset_s": round(offset_s, 6),
            "source": source.encode(errors="replace").decode(),  # a file's name need not be UTF-8
            "model": model,
            "epoch": self.epoch,
            "run": self.run,
        }


@dataclass
class Stream:
    """The audio that one `Detector` hears. `start_time` is the time of offset 0, where it is known."""

    source: str
    start_time: datetime | None = None
    id: str = field(default_factory=new_token)


def to_message(finding: "Finding", stream: Stream, sender: Sender) -> Alert | Event:
    """The message for a finding. It takes the sender's next sequence number."""
    sender.seq[finding.topic] += 1
    fields = sender.header(source=stream.source, offset_s=finding.offset_s, model=finding.model_id)
    fields |= {"seq": sender.seq[finding.topic], "event_id": f"{stream.id}-{finding.number}"}
    if (verdict := finding.verdict) is not None:
        fields |= {
            "llr": float(verdict.llr),
            "threshold": float(verdict.threshold),
            "label": verdict.label,
            "scores": {name: float(score) for name, score in verdict.scores.items()},
            "probability": float(verdict.probability),
            "prior": float(verdict.prior),
        }
    if finding.topic == "alert":
        return Alert(**fields)
    start = stream.start_time
    return Event(
        **fields,
        target=verdict is not None and bool(verdict.target),
        alerted=bool(finding.alerted),
        start_s=round(finding.start_s, 6),
        cpa_s=round(finding.cpa_s, 6),
        end_s=round(finding.end_s, 6),
        cpa_time=start.astimezone(UTC) + timedelta(seconds=finding.cpa_s) if start else None,
    )


def describe(message: Message, *, live: bool = False) -> str:
    """One line for people, led by the time and sensor if `live`, otherwise by the file.

    It holds the sender's text as it came: `passby.cli.messages.print_message` makes it safe for a terminal.
    """
    lead = f"{message.time.isoformat(' ', 'seconds')}  {message.sensor}" if live else message.source
    if isinstance(message, Health):
        level = "" if message.level_dbfs is None else f"  level {message.level_dbfs:.0f} dBFS"
        faults = "".join(f"  ({text})" for text in message.faults.values())
        return f"{lead}  health {message.status}{level}  gaps {message.gaps}{faults}"
    if isinstance(message, Event):
        kind = "unclassified" if message.llr is None else message.label if message.target else "not a target"
        what = f"event  {kind}  closest at {message.cpa_s:.1f} s"
        if message.cpa_time and not live:
            what += f" ({message.cpa_time.isoformat(' ', 'seconds')})"
    else:
        what = f"ALERT  {message.label}  at {message.offset_s:.1f} s"
    if message.llr is not None and message.threshold is not None:
        what += f"  score {message.llr:+.1f} (threshold {message.threshold:+.1f})"
    if message.probability is not None:
        what += f"  probability {message.probability:.2f}"
    return f"{lead}  {what}{'  LATE' if message.late else ''}"
