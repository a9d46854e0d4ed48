"""Timing a command."""

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    finished: bool = True
    written: int = 0
    """The bytes that its processes wrote to files."""

    def __str__(self) -> str:
        if not self.finished:
            return f"over {self.seconds:.0f} s"
        time = f"{self.seconds * 1000:.0f} ms" if self.seconds < 1 else f"{self.seconds:.2f} s"
        return f"{time}, {self.megabytes:.0f} MB"


def measure(command: list[str], folder: Path, limit: float = 3600) -> Measured:
    """Times a command, and takes its writes and its largest process's memory from GNU time."""
    memory, log = folder.parent / "memory", folder.parent / "log"
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    environment.pop("ARBITER_STORE", None)
    timed = ["/usr/bin/time", "-f", "%M %O", "-o", str(memory), *command]
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            timed, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        alarm = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        alarm.start()
        code = process.wait()
        seconds = time.perf_counter() - start
        alarm.cancel()
    if seconds >= limit:
        return Measured(limit, 0, finished=False)
    if code != 0:
        sys.exit(f"{command} failed:\n{log.read_text()[-2000:]}")
    kibibytes, blocks = map(int, memory.read_text().split())
    return Measured(seconds, kibibytes * 1024 / 1e6, written=512 * blocks)


def median(results: list[Measured]) -> Measured:
    seconds = statistics.median(result.seconds for result in results)
    written = max(result.written for result in results)
    return Measured(seconds, max(result.megabytes for result in results), written=written)
