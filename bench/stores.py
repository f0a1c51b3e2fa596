"""The store that a server is started on: its own folder, or a ClickHouse database."""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from server import WORK

# A ClickHouse server to use instead of chDB, such as clickhouse://127.0.0.1:8123. Its databases are left there.
OUTSIDE = os.environ.get("HOPSCOPE_BENCH_CLICKHOUSE")
LISTENER = Path(__file__).parents[1] / "tests/clickhouse/clickhouse_http.py"


@dataclass
class Store:
    url: str = ""
    engine: psutil.Process | None = None

    @property
    def arguments(self) -> list[str]:
        return ["--store", self.url] if self.url else []

    def cpu_s(self) -> float:
        return sum(self.engine.cpu_times()[:2]) if self.engine else 0.0


@contextmanager
def embedded() -> Iterator[Store]:
    yield Store()


@contextmanager
def clickhouse() -> Iterator[Store]:
    if OUTSIDE:
        yield Store(f"{OUTSIDE}/bench_{uuid.uuid4().hex}")
        return
    with (
        tempfile.TemporaryDirectory(dir=WORK) as folder,
        subprocess.Popen([sys.executable, LISTENER, folder, "--port", "0"], stdout=subprocess.PIPE) as engine,
    ):
        try:
            port = int(engine.stdout.readline() if engine.stdout else 0)
            yield Store(f"clickhouse://127.0.0.1:{port}/bench", psutil.Process(engine.pid))
        finally:
            engine.kill()
