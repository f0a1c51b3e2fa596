"""The server under test."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import psutil

BINARY = Path(os.environ.get("HOPSCOPE_BIN", "target/debug/hopscope")).absolute()
MB = 1e6
# Far beyond any real delay, so that a busy machine fails nothing.
PATIENCE_S = 300

Figures = dict[str, object]


class CannotRun(Exception):
    """This machine lacks something that a check needs."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def wait_until(what: str, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not done():
        expect(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.1)


@dataclass
class Reply:
    status: int
    retry_after: str | None
    body: bytes


class Subject:
    """Runs from the start of a `with` block to its end, with its data in `home`/data."""

    def __init__(self, home: Path, config: str = "", wrapper: tuple[str, ...] = ()) -> None:
        self.home, self.data, self.wrapper, self.port = home, home / "data", wrapper, 0
        (home / "hopscope.toml").write_text(f"findings.settle_after = '1s'\n{config}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.kill()
        if failure:
            print(f"the end of the server's log:\n{self.log()[-3000:]}")
        else:
            expect("panicked" not in self.log(), f"the server panicked:\n{self.log()[-3000:]}")

    def spawn(self) -> None:
        command = [*self.wrapper, str(BINARY), "serve", "--data", "data", "--port", "0", "--grpc-port", "0"]
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.home, env={}, stdout=subprocess.PIPE, stderr=log)

    def start(self) -> None:
        self.spawn()
        greeting = self.process.stdout.readline() if self.process.stdout else b""
        expect(greeting, f"the server did not start:\n{self.log()[-3000:]}")
        self.port = int(greeting.rpartition(b":")[2])

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_S)
        expect(self.process.returncode == 0, f"SIGTERM ended it with {self.process.returncode}")

    def log(self) -> str:
        return (self.home / "log").read_text()

    def call(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Reply:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.getheader("Retry-After"), reply.read())

    def export(self, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        return self.call("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf", **(headers or {})})

    def get(self, path: str, q: str = "") -> Any:
        reply = self.call("GET", f"{path}{'&' if '?' in path else '?'}q={quote(q)}" if q else path)
        expect(reply.status == 200, f"{path} gave {reply.status}: {reply.body[:300]!r}")
        return json.loads(reply.body)

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        lines = self.call("GET", "/metrics").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"hopscope_{name}{{"))

    def wait_for_spans(self, spans: int) -> None:
        wait_until(f"{spans} spans to be counted", lambda: self.get("/api/stats")["spans"] >= spans)
        found = self.get("/api/stats")["spans"]
        expect(found == spans, f"{found} spans are counted, and {spans} were acknowledged")

    def memory_mb(self, reading: str = "VmRSS") -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(1024 * int(status.partition(f"{reading}:")[2].split()[0]) / MB)

    def peak_mb(self) -> int:
        return self.memory_mb("VmHWM")

    def cpu_s(self) -> float:
        return float(sum(psutil.Process(self.process.pid).cpu_times()[:2]))

    def open_files(self) -> int:
        return int(psutil.Process(self.process.pid).num_fds())
