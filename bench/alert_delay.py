"""From the acknowledgement of the span that spends a budget to the webhook's arrival."""

import http.client
import itertools
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from copies import copies
from inputs import request_of, workload
from products import HOPSCOPE, PORT, Json
from send import post, send
from server import WORK, running
from shapes import chat, made
from timing import percentile, print_table

SAMPLES = 60
CONFIG = """
[[alerts.sinks]]
name = "receiver"
kind = "webhook"
url = "http://127.0.0.1:{port}/"
secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
"""

arrivals: "queue.Queue[tuple[float, bytes]]" = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        arrivals.put((time.perf_counter(), self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def delays_ms(first_run: int) -> Json:
    """Each sample is an open run with an agent of its own, so that no alert is grouped with another."""
    connection, delays = http.client.HTTPConnection("127.0.0.1", PORT), []
    for run in range(first_run, first_run + SAMPLES):
        span = made(run, 2, 1, chat() | {"gen_ai.agent.name": f"agent-{run}", "hopscope.run.budget.tokens": 10})
        post(connection, request_of([span]).SerializeToString(), {}, "traces")
        acknowledged, (arrived, body) = time.perf_counter(), arrivals.get(timeout=30)
        while span.trace_id.hex().encode() not in body:
            arrived, body = arrivals.get(timeout=30)
        delays.append(1000 * (arrived - acknowledged))
        time.sleep(0.1 + run % 7 * 0.03)
    return {"p50 (ms)": percentile(delays, 0.5), "p99 (ms)": percentile(delays, 0.99)}


def paced(requests: Iterator[bytes], per_second: float, done: threading.Event) -> Iterator[bytes]:
    began = None
    for count, request in enumerate(itertools.takewhile(lambda _: not done.is_set(), requests)):
        began = began or time.monotonic()
        time.sleep(max(0, began + count / per_second - time.monotonic()))
        yield request


def run() -> None:
    load, receiver = workload(1000), ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(dir=WORK) as home:
        Path(home, "hopscope.toml").write_text(CONFIG.format(port=receiver.server_port))
        with running(HOPSCOPE, Path(home)):
            rows = {"Idle": delays_ms(0)}
            half_of_peak = len(load.files) / send(load.files, PORT) / 2
            done = threading.Event()
            sender = threading.Thread(
                target=send, args=(paced(copies(load, 200, 1500, first=1), half_of_peak, done), PORT)
            )
            sender.start()
            time.sleep(10)
            rows[f"While ingesting {512 * half_of_peak:,.0f} spans a second, half of the peak"] = delays_ms(SAMPLES)
            done.set()
            sender.join()
    receiver.shutdown()
    print_table("Span acknowledged to webhook received", rows)
