"""A sensor's real store and journal, and a subscriber's real cursor file, through whatever can befall them."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from passby.daemon import store
from passby.daemon.status.faults import Faults
from passby.messaging import catch_up
from passby.messaging.cursor_file import CursorFile
from passby.messaging.follower import HOLD_S, Follower
from passby.messaging.messages import Alert, Health, Sender, encode
from passby.storage.journal import read_latest
from passby.storage.state import StateDir
from passby.storage.storage_config import StorageConfig


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(catch_up, "PAGE_MESSAGES", 3)
    monkeypatch.setattr(store, "WRITE_DEADLINE_S", 30)


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.state, self.name, self.address = StateDir(self.folder / "state"), "gate", "a"
        self.issued, self.received, self.backups, self.told_of = [], [], [], set()
        self.now_s, self.lost, self.is_connected, self.follower = 0.0, 0, True, None
        self.restores, self.is_damaged = 0, False
        self.start_sensor()

    @initialize(count=st.integers(0, 2), restart=st.booleans())
    def begin_with_a_past(self, count, restart):
        self.alert(count)
        self.back_up()
        self.alert(count)
        if restart:
            self.restart_sensor()
        self.past = {alert.event_id for alert in self.issued}
        self.start_subscriber()
        self.fetch_all()

    def start_sensor(self):
        self.sender = Sender(self.name)
        self.store = store.Store(self.state, StorageConfig(), self.sender, Faults())
        self.health()

    def stop_sensor(self):
        self.store.close(timeout_s=30)
        self.state.release()

    def start_subscriber(self):
        self.cursors = CursorFile(self.folder / "cursor.json", [self.address])
        self.follower = Follower("s", self.cursors[self.address], ["alert"], started_s=self.now_s)
        self.replies = []
        self.health()

    def hears(self, message):
        if not (self.follower and self.is_connected):
            return False
        self.cursors.recognize(self.address, name=message.sensor, epoch=message.epoch, run=message.run)
        self.told_of |= {alert.event_id for alert in self.issued if alert.run == message.run}
        return True

    @rule()
    def health(self):
        fields = self.sender.header(source="", offset_s=0, model=None) | self.store.position()._asdict()
        if self.hears(health := Health(**fields, status="ok", uptime_s=1e9, catch_up=True)):
            self.follower.on_health(health, self.now_s)

    @rule(count=st.integers(1, 4), dropped=st.booleans())
    def alert(self, count, dropped=False):
        def number(sender):
            sender.seq["alert"] += 1
            header = sender.header(source="", offset_s=0, model=None)
            return [Alert(**header, seq=sender.seq["alert"], event_id=f"<{len(self.issued)}>")]

        for _ in range(count):
            self.issued += self.store.issue(number)
            if not dropped and self.hears(self.issued[-1]):
                self.received += self.follower.on_live(self.issued[-1], self.now_s, since_s=self.now_s)

    @precondition(lambda self: self.is_connected)
    @rule()
    def ask(self):
        """On a slow link, a request is repeated before its reply has come."""
        if request := self.follower.request(self.now_s):
            self.replies.append(encode(catch_up.answer(request, self.store)))

    @precondition(lambda self: self.is_connected)
    @rule()
    def fetch(self):
        self.ask()
        if self.replies:
            reply = msgspec.json.decode(self.replies.pop(0), type=catch_up.Reply)
            self.received += self.follower.on_reply(reply, self.now_s)

    @rule()
    def wait(self):
        self.now_s += HOLD_S + 1
        self.received += self.follower.release(self.now_s)

    @rule()
    def cut_or_mend_the_link(self):
        self.is_connected = not self.is_connected

    @rule(name=st.sampled_from(["gate", "north"]))
    def restart_sensor(self, name="gate"):
        self.stop_sensor()
        if (
            self.follower and self.follower.cursor.epochs
        ):  # a new address, name and journal leave nothing to go by
            self.name = name
        self.start_sensor()

    @rule(address=st.sampled_from("ab"))
    def restart_subscriber(self, address):
        self.cursors.save()
        self.cursors.close()
        self.lost += self.follower.lost
        if self.follower.cursor.name == self.name:
            self.address = address
        self.start_subscriber()

    @rule()
    def back_up(self):
        """Of a running sensor, as by cp."""
        self.backups.append(self.folder / f"backup{len(self.backups)}")
        shutil.copytree(self.state.path, self.backups[-1], ignore=shutil.ignore_patterns("*-shm"))

    @rule(which=st.integers(0, 5))
    def restore(self, which):
        self.restores += 1
        self.stop_sensor()
        shutil.rmtree(self.state.path)
        shutil.copytree(self.backups[which % len(self.backups)], self.state.path)
        self.start_sensor()

    @rule(page=st.integers(0, 8), row=st.none() | st.integers(0, 20))
    def corrupt(self, page, row):
        """The head of a page, or an alert's own bytes."""
        self.stop_sensor()
        content = bytearray(self.state.journal.read_bytes())
        offset = page * 4096 if row is None else content.find(f'"<{row}>"'.encode())
        if 0 <= offset < len(content):
            self.is_damaged = True
            content[offset : offset + 16] = b"\xff" * 16
            self.state.journal.write_bytes(content)
        self.start_sensor()

    def fetch_all(self):
        for _ in range(200):
            if self.follower.request(self.now_s) is None:
                return
            self.fetch()
        raise AssertionError("the subscriber never stops asking")

    def teardown(self):
        try:
            if self.follower is not None:
                with closing(self.cursors):
                    self.check()
        finally:
            self.stop_sensor()
            shutil.rmtree(self.folder)

    def check(self):
        self.is_connected = True
        self.health()
        self.fetch_all()
        self.wait()
        received = [alert.event_id for alert in self.received]
        assert len(received) == len(set(received)), "one came twice"
        assert not self.past & set(received), "one came from before the subscriber's time"
        kept = {alert.event_id for alert in read_latest(self.state.journal, 1000)}
        # What was counted as lost stays so, even if a later restore brings it back.
        written_off = self.lost + self.follower.lost if self.restores else 0
        assert len(kept - self.past - set(received)) <= written_off, (
            "one that the sensor still has never came"
        )
        missing = self.told_of - self.past - set(received)
        assert self.lost + self.follower.lost >= len(missing), "one is gone, and was not counted"
        if not (
            self.restores or self.is_damaged
        ):  # with those, a message in doubt may be counted and still come
            assert self.lost + self.follower.lost == 0 and not missing


@pytest.mark.parametrize("repeats", range(4))
def test_catching_up_across_a_new_journal_ends_although_requests_were_repeated(repeats):
    history = Histories()
    history.begin_with_a_past(0, restart=False)
    history.cut_or_mend_the_link()
    history.alert(2)
    history.corrupt(page=0, row=None)
    history.alert(1)
    history.cut_or_mend_the_link()
    history.health()
    for _ in range(repeats):
        history.ask()
    history.teardown()
    assert [alert.event_id for alert in history.received] == ["<0>", "<1>", "<2>"]


TestEveryAlertComesOnceOrIsCountedAsLost = Histories.TestCase
TestEveryAlertComesOnceOrIsCountedAsLost.settings = settings(max_examples=30, stateful_step_count=25)
