"""Prints the CPU time of one exported tool span, with the bare OpenTelemetry SDK and with ours."""

import os
import resource
import statistics
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[1] / "target"))
BATCH = 500
ROUNDS = 3
MODES = ["bare", "sdk", "brake"]
PROGRAMS = {  # the command, and how many batches to time
    "Rust": ([str(TARGET / "release/examples/overhead")], 400),
    "TypeScript": (["node", str(HERE / "spans.cjs")], 200),
    "Python": ([sys.executable, str(HERE / "spans.py")], 30),
}


class Sink(BaseHTTPRequestHandler):
    """Counts tool spans, so that dropping them cannot pass for speed."""

    spans = 0
    lock = threading.Lock()

    def do_POST(self) -> None:
        if length := self.headers["content-length"]:
            body = self.rfile.read(int(length))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        with Sink.lock:
            Sink.spans += body.count(b"execute_tool search")
        self.answer(b"")

    def do_GET(self) -> None:
        self.answer(b'{"stop": false, "reasons": []}')

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def cpu_seconds(command: list[str], batches: int, url: str) -> float:
    Sink.spans = 0
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = {"PATH": os.environ["PATH"], "OTEL_EXPORTER_OTLP_ENDPOINT": url}
    subprocess.run([*command, str(batches)], env=env, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if Sink.spans != batches * BATCH:
        sys.exit(f"{command} sent {Sink.spans} spans of {batches * BATCH}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def microseconds_per_span(command: list[str], batches: int, url: str) -> float:
    """A run of one batch is subtracted, which takes out the start-up."""
    return (cpu_seconds(command, batches + 1, url) - cpu_seconds(command, 1, url)) / (batches * BATCH) * 1e6


def main() -> None:
    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{sink.server_port}"
    print("| Language | Bare OpenTelemetry | Hopscope SDK | With the brake |\n| --- | --- | --- | --- |")
    for language, (command, batches) in PROGRAMS.items():
        rounds = [[microseconds_per_span([*command, mode], batches, url) for mode in MODES] for _ in range(ROUNDS)]
        cells = [f"{statistics.median(times):.1f} µs" for times in zip(*rounds, strict=True)]
        print(f"| {language} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
