"""Signals as flags for a loop to read. It imports little, so that it can be in place before anything slow."""

import signal
from dataclasses import dataclass


@dataclass
class Signals:
    stop: bool = False
    reload: bool = False


def catch_signals() -> Signals:
    """SIGTERM and SIGINT ask to stop, and SIGHUP to reload."""
    signals = Signals()
    signal.signal(signal.SIGTERM, lambda *_: setattr(signals, "stop", True))
    signal.signal(signal.SIGINT, lambda *_: setattr(signals, "stop", True))
    signal.signal(signal.SIGHUP, lambda *_: setattr(signals, "reload", True))
    return signals
