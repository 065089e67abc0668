"""Faults of the audio system."""

import random
import time
from pathlib import Path

import numpy as np

from scripts.faults.audio_server import AudioServer
from scripts.faults.rig import Daemon, Json, PlainSubscriber
from scripts.faults.sounds import RATE_HZ, hiss, lap, to_wav

REPORT_S, RECOVER_S = 10.0, 15.0


def is_hearing(health: Json) -> bool:
    return health["status"] == "ok" and health["level_dbfs"] is not None


def short_pass(folder: Path) -> Path:
    """The ten seconds around the lap's loudest point."""
    loudest = int(np.abs(lap()).argmax())
    return to_wav(folder / "pass.wav", lap()[loudest - 6 * RATE_HZ : loudest + 4 * RATE_HZ])


def audio_faults(folder: Path, model: Path, count: int = 50, longest_s: float = 14.0) -> Json:
    """Kill and freeze the audio server in turn, for up to `longest_s` after the report. Then play a pass."""
    rng, noise = random.Random(0), to_wav(folder / "hiss.wav", hiss(60))
    reported_s, recovered_s = [], []
    with AudioServer() as server:
        server.start()
        player = server.play(noise)
        with (
            Daemon(folder, model=model, microphone_env=server.env) as daemon,
            PlainSubscriber(daemon.endpoint) as sub,
        ):
            sub.expect("health", is_hearing)
            for turn in range(count):
                frozen = turn % 2 == 1
                sub.drain()
                started_s = time.monotonic()
                server.freeze() if frozen else server.kill()
                sub.expect("health", lambda health: health["status"].startswith("microphone"))
                reported_s.append(time.monotonic() - started_s)
                time.sleep(rng.uniform(0, longest_s))
                sub.drain()
                server.thaw() if frozen else server.start()
                started_s = time.monotonic()
                player.kill()
                player = server.play(noise)
                health = sub.expect("health", is_hearing)
                recovered_s.append(time.monotonic() - started_s)
            false_events = len(sub.of("event"))
            server.play(short_pass(folder))
            sub.expect("alert")
    assert health["gaps"] >= count and false_events == 0
    assert max(reported_s) < REPORT_S and max(recovered_s) < RECOVER_S
    return {
        "faults": count,
        "gaps": health["gaps"],
        "false_events": false_events,
        "slowest_report_s": max(reported_s),
        "slowest_recovery_s": max(recovered_s),
    }
