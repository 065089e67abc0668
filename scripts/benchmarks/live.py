"""What `passby run` costs on a 48 kHz microphone, and how soon its messages arrive. Needs PulseAudio."""

import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from scripts.faults.audio_server import AudioServer
from scripts.faults.capture import is_hearing
from scripts.faults.rig import Daemon, Json, PlainSubscriber


def measure_live(model: Path, traffic: Path, *, seconds: float = 260) -> dict[str, float]:
    """Plays a WAV of traffic for `seconds` of real time.

    CPU and memory are those of all the daemon's processes, after its start. Latency runs from when the last
    sample that a message needed was due from PortAudio, so it includes the wait for the rest of its block.
    """
    with tempfile.TemporaryDirectory() as scratch, AudioServer() as server:
        folder = Path(scratch)
        server.start()
        server.play(traffic)
        settings: Json = {"model": model, "health_interval_s": 5, "microphone": {"rate_hz": 48000}}
        with (
            Daemon(folder, microphone_env=server.env, **settings) as daemon,
            PlainSubscriber(daemon.endpoint) as sub,
        ):
            sub.expect("health", is_hearing)
            parent = psutil.Process(daemon.process.pid)
            processes = [parent, *parent.children(recursive=True)]
            started_s, used_s, arrivals = time.monotonic(), [_cpu_s(p) for p in processes], []
            while time.monotonic() - started_s < seconds:
                if (message := sub.take(0.5)) and message["topic"] != "health":
                    arrivals.append((time.time(), message))
            elapsed_s = time.monotonic() - started_s
            cpu = [
                100 * (_cpu_s(p) - before) / elapsed_s for p, before in zip(processes, used_s, strict=True)
            ]
            memory = [process.memory_full_info() for process in processes]
    # An event's two CPA fields give the time of sample 0, and so that of any other.
    origins_s = {
        message["event_id"]: datetime.fromisoformat(message["cpa_time"]).timestamp() - message["cpa_s"]
        for _, message in arrivals
        if message["topic"] == "event"
    }
    latencies_ms = [
        1000 * (arrived_s - origins_s[message["event_id"]] - message["offset_s"])
        for arrived_s, message in arrivals
        if message["event_id"] in origins_s
    ]
    return {
        "cpu_percent": sum(cpu),
        "capture_cpu_percent": sum(cpu[1:]),
        "pss_mb": sum(part.pss for part in memory) / 1e6,
        "rss_mb": sum(part.rss for part in memory) / 1e6,
        "latency_median_ms": float(np.median(latencies_ms)),
        "latency_p99_ms": float(np.percentile(latencies_ms, 99)),
        "messages": len(latencies_ms),
    }


def _cpu_s(process: psutil.Process) -> float:
    return float(process.cpu_times().user + process.cpu_times().system)
